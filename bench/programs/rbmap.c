/* A persistent red-black map with boxed keys, and a comparison that is not inlined. */
#include "heap.h"
enum {
    RED,
    BLACK
};
typedef struct {
    word header;
    long major, minor;
} Key;
typedef struct Map {
    word header;
    struct Map SM_GC *left, *right;
    Key SM_GC *key;
    word value;
} Map;
typedef Map SM_GC *M;

static NOINLINE long compare(Key SM_GC *a, Key SM_GC *b)
{
    return a->major != b->major ? a->major - b->major : a->minor - b->minor;
}
static inline M node(int colour, M left, M entry, M right)
{
    M made = NEW(Map, colour, 3);
    made->left = left, made->right = right, made->key = entry->key, made->value = entry->value;
    return made;
}
static inline int is_red(M m)
{
    return m && KIND(m) == RED;
}
static M rotated(M a, M x, M b, M y, M c, M z, M d)
{
    M left = node(BLACK, a, x, b), right = node(BLACK, c, z, d);
    return node(RED, left, y, right);
}
static M balance(M l, M e, M r)
{
    if (is_red(l) && is_red(l->left))
        return rotated(l->left->left, l->left, l->left->right, l, l->right, e, r);
    if (is_red(l) && is_red(l->right))
        return rotated(l->left, l, l->right->left, l->right, l->right->right, e, r);
    if (is_red(r) && is_red(r->left))
        return rotated(l, e, r->left->left, r->left, r->left->right, r, r->right);
    if (is_red(r) && is_red(r->right))
        return rotated(l, e, r->left, r, r->right->left, r->right, r->right->right);
    return node(BLACK, l, e, r);
}
static M insert(M m, Key SM_GC *key, word value)
{
    long order = m ? compare(key, m->key) : 0;
    if (!order) {
        M made = NEW(Map, m ? KIND(m) : RED, 3);
        made->left = m ? m->left : 0, made->right = m ? m->right : 0;
        made->key = key, made->value = value;
        return made;
    }
    if (order < 0) {
        M left = insert(m->left, key, value);
        return KIND(m) == RED ? node(RED, left, m, m->right) : balance(left, m, m->right);
    }
    M right = insert(m->right, key, value);
    return KIND(m) == RED ? node(RED, m->left, m, right) : balance(m->left, m, right);
}
static NOINLINE word find(M m, Key SM_GC *key)
{
    for (long order; m; m = order < 0 ? m->left : m->right)
        if (!(order = compare(key, m->key)))
            return m->value;
    return 0;
}
static Key SM_GC *key_of(word n)
{
    Key SM_GC *key = NEW(Key, 0, 0);
    key->major = (long)(n >> 58), key->minor = (long)(n >> 40 & 63);
    return key;
}

word rbmap(word seed, int small)
{
    M map = 0;
    word sum = 0;
    for (int i = 0; i < (small ? 100 : 3000); i++) {
        map = insert(map, key_of(seed = next_random(seed)), i);
        map = node(BLACK, map->left, map, map->right);
        for (int j = 0; j < 2; j++) {
            Key SM_GC *key = key_of(seed = next_random(seed));
            sum = sum * 3 + find(map, key);
        }
    }
    return sum;
}
