/* Lays out a tree of widgets: virtual calls, across which many references stay live. */
#include "heap.h"

typedef struct {
    word header;
    long width, height;
} Size;
typedef struct {
    word header;
    long gap, scale;
} Style;
typedef struct Widget SM_GC *W;
typedef Size SM_GC *S;
typedef Style SM_GC *Y;
typedef struct {
    S (*measure)(W self, S room, Y style);
    long (*weight)(W self);
} Class;
typedef struct Widget {
    word header;
    W first, second, third;
    Y style;
    S last;
    const Class *class;
    long text;
} Widget;

#define MEASURE(widget, room, style) (widget)->class->measure(widget, room, style)
#define WEIGHT(widget) (widget)->class->weight(widget)

static inline S size(long width, long height)
{
    S made = NEW(Size, 0, 0);
    made->width = width, made->height = height;
    return made;
}

static inline long larger(long a, long b)
{
    return a > b ? a : b;
}

static S measure_label(W self, S room, Y style)
{
    long width = self->text * style->scale;
    return width <= room->width ? size(width, style->scale) : size(room->width, 2 * style->scale);
}

static S measure_border(W self, S room, Y outer)
{
    W child = self->first;
    Y own = self->style;
    S inner = size(room->width - own->gap, room->height - outer->gap);
    S used = MEASURE(child, inner, own);
    if (used->width > inner->width / 2 + WEIGHT(child))
        used = size(inner->width, used->height);
    S whole = size(used->width + own->gap, used->height + outer->gap + (room->height & 1));
    return self->last = whole;
}

static S measure_row(W self, S room, Y style)
{
    W left = self->first, middle = self->second, right = self->third;
    Y own = self->style;
    S before = self->last;
    long shares = WEIGHT(left) + WEIGHT(middle) + WEIGHT(right);
    S part = size(room->width - shares, room->height);
    S a = MEASURE(left, part, style), b = MEASURE(middle, part, own);
    S c = MEASURE(right, a->width > b->width ? part : room, style);
    long height = larger(a->height, larger(b->height, c->height)) + left->text % 2;
    long width = a->width + b->width + c->width + own->gap + style->gap + middle->text;
    S whole =
        before && before->width == width && before->height == height ? before : size(width, height);
    return self->last = whole;
}

static S measure_column(W self, S room, Y style)
{
    W top = self->first, bottom = self->second;
    S a = MEASURE(top, room, style);
    S rest = size(room->width, room->height - a->height);
    S b = MEASURE(bottom, rest, WEIGHT(top) > WEIGHT(bottom) ? style : self->style);
    S whole = size(larger(a->width, b->width), a->height + b->height + (rest->height & style->gap));
    return self->last = whole;
}

static long fixed_weight(W self)
{
    return self->text & 3;
}

static long styled_weight(W self)
{
    return self->style->gap;
}

static const Class classes[] = {{measure_label, fixed_weight},
                                {measure_border, styled_weight},
                                {measure_column, fixed_weight},
                                {measure_row, styled_weight}};

static W widget(word seed, int depth)
{
    int children = depth ? 1 + (int)((seed >> 40) % 3) : 0;
    W first = children > 0 ? widget(next_random(seed), depth - 1) : 0;
    W second = children > 1 ? widget(next_random(~seed), depth - 1) : 0;
    W third = children > 2 ? widget(next_random(seed + 1), depth - 1) : 0;
    Y style = NEW(Style, 0, 0);
    style->gap = (long)(seed >> 61), style->scale = 1 + (long)(seed >> 50 & 3);
    W made = NEW(Widget, 0, 5);
    made->first = first, made->second = second, made->third = third;
    made->style = style, made->last = 0;
    made->class = &classes[children], made->text = (long)(seed >> 58);
    return made;
}

word virtuals(word seed, int small)
{
    word sum = 0;
    for (int tree = 0; tree < (small ? 2 : 8); tree++) {
        W root = widget(seed = next_random(seed), small ? 3 : 6);
        for (long width = 100; width < (small ? 130 : 400); width += 10) {
            S room = size(width, 600);
            S used = MEASURE(root, room, root->style);
            sum = sum * 3 + (word)(used->width + used->height);
        }
    }
    return sum;
}
