/* A description from and to our cluster XML, whose schema is topologies/cluster.xsd. */
#pragma once

#include "topologies/spec.h"

/* `root` is a <cluster>, a <plan> that holds one, or the <system> of NCCL topology XML. */
FcSpec *fc_spec_from_xml(const FcXml *root, GError **error);
/* A <cluster> element that reads back to the same description. */
FcXml *fc_spec_to_xml(const FcSpec *spec);
