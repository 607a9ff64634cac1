#include "base/commonest.h"

static gint compare(gconstpointer one, gconstpointer other)
{
    const double a = *(const double *)one;
    const double b = *(const double *)other;
    return (a > b) - (a < b);
}

double fc_commonest(GArray *values)
{
    g_array_sort(values, compare);
    const double *sorted = FC_ITEMS(values, double);
    double commonest = 0;
    for (int32_t first = 0, end = 0, most = 0; first < FC_LEN(values); first = end) {
        while (end < FC_LEN(values) && sorted[end] == sorted[first])
            end++;
        if (end - first >= most) {
            most = end - first;
            commonest = sorted[first];
        }
    }
    return commonest;
}
