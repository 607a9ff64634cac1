/* Numbers as spreadsheets write them in any locale: 31,250.50, 31.250,50, 31 250,5, 31'250.50, 3,125E+04. */
#pragma once

#include "base/core.h"

typedef enum {
    FC_NUMERAL_READ,
    FC_NUMERAL_NONE,      /* not a number, or one with a sign */
    FC_NUMERAL_AMBIGUOUS, /* such as 1,250, where the decimal mark is not known */
} FcNumeralResult;

/* `decimal_mark` is '.', ',' or 0 for not known. It decides only texts such as 1,250; all others have one
 * reading. Blanks may surround the number. */
FcNumeralResult fc_numeral_parse(const char *text, char decimal_mark, double *value);

/* The decimal marks that a file's numbers prove. Start from zeros, and note each numeric cell. */
typedef struct {
    bool has_point;
    bool has_comma;
} FcDecimalMarks;

/* 1,5 and 1.250.000 prove a comma; 1250, 1,250 and text that is no number prove nothing. */
void fc_decimal_marks_note(FcDecimalMarks *marks, const char *text);
/* The one mark that was proved; `fallback` if none was; 0 if both were. */
char fc_decimal_mark(FcDecimalMarks marks, char fallback);
