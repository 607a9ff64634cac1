#include "base/commonest.h"

double fc_commonest(GArray *values)
{
    g_array_sort(values, fc_order_doubles);
    const double *sorted = FC_ITEMS(values, double);
    double commonest = 0;
    for (int32_t first = 0, end = 0, best_count = 0; first < FC_LEN(values); first = end) {
        while (end < FC_LEN(values) && sorted[end] == sorted[first])
            end++;
        if (end - first >= best_count) {
            best_count = end - first;
            commonest = sorted[first];
        }
    }
    return commonest;
}
