/* Binary trees: allocation and recursion, and little else. */
#include "heap.h"
typedef struct Node {
    word header;
    struct Node SM_GC *left, *right;
} Node;

static Node SM_GC *make(int depth)
{
    Node SM_GC *left = depth ? make(depth - 1) : 0, *right = depth ? make(depth - 1) : 0;
    Node SM_GC *node = NEW(Node, 0, 2);
    node->left = left, node->right = right;
    return node;
}
static word check(Node SM_GC *node)
{
    return node->left ? 1 + check(node->left) + check(node->right) : 1;
}

word trees(word seed, int small)
{
    int deepest = small ? 6 : 12;
    Node SM_GC *kept = make(deepest);
    for (int depth = 4; depth <= deepest; depth += 2)
        for (int i = 0; i < 1 << (deepest - depth); i++)
            seed = seed * 3 + check(make(depth));
    return seed + check(kept);
}
