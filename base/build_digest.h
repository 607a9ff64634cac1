/* Tells this build from any other. */
#pragma once

/* A digest of the library's object files, which the Makefile writes. */
extern const char fc_build_digest[];
