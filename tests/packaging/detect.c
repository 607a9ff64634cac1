/* Has the installed library describe this machine, for which it loads the RDMA module. */
#include <fabricast.h>

int main(void)
{
    FabricastQuery *query = fabricast_query_new("topo");
    fabricast_query_set(query, "detect", "true");
    fabricast_result_free(fabricast_ask(query));
    fabricast_query_free(query);
    return 0;
}
