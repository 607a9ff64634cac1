#include "schedules/algorithms/double_tree.h"

/* In the first tree odd members are leaves. The second is its mirror image, or for an odd count its shift by
 * one, so that nearly every member is a leaf in one tree and forwards in the other. */
FcTreeLink fc_double_tree_link(int32_t count, int32_t member, bool is_second_tree)
{
    const bool is_mirrored = is_second_tree && count % 2 == 0;
    const int32_t shift = is_second_tree && !is_mirrored;
    const int32_t place = is_mirrored ? count - 1 - member : (member + count - shift) % count;
    if (place == 0)
        return (FcTreeLink){-1, false};
    const int32_t lowest_bit = place & -place;
    int32_t parent = (place - lowest_bit) | 2 * lowest_bit;
    if (parent >= count)
        parent = place - lowest_bit;
    return (FcTreeLink){is_mirrored ? count - 1 - parent : (parent + shift) % count, place < parent};
}
