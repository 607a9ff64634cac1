#include <fabricast.h>
#include <stdio.h>

int main(int count, char **words)
{
    FabricastQuery *query = fabricast_query_new("sim");
    fabricast_query_add_operand(query, count > 1 ? words[1] : "superpod-1024");
    fabricast_query_set(query, "sizes", "1M,1G");
    FabricastResult *result = fabricast_ask(query);
    const FabricastStatus status = fabricast_result_status(result);
    if (status != FABRICAST_OK)
        fprintf(stderr, "%s\n", fabricast_result_error(result)->text);
    const FabricastPrediction *it;
    for (size_t i = 0; (it = fabricast_result_prediction(result, i)); i++)
        printf("%lld bytes take %.2f us\n", (long long)it->bytes, 1e6 * it->time_s);
    fabricast_result_free(result);
    fabricast_query_free(query);
    return (int)status;
}
