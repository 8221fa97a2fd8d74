"""A seeded generator of whole programs, in the idioms of real front ends.

It writes C and C++, so that clang's own front end makes the IR. Every program keeps the rules of
docs/front-end.md, and no result depends on an address. A name's prefix says what `annotate` does to
the function: `leaf_` never collects, `bare_` names no collector, and the others are managed. Some
programs are managed C, and say all that themselves.
"""

import random
import re
from dataclasses import dataclass, field

from language_idioms import (C_POLL, GC_BUMP, INTERIOR_HELPERS, LANGUAGE_HELPERS, UNION_HELPERS,
                             LanguageIdioms)

MOST_CALLS = 3  # Of other generated functions, from one. It bounds the run time.
STRUCT_SIZES = [1, 1, 1, 2, 2, 3, 4, 5, 9, 17, 70]

POLL = """
define internal void @gc.safepoint_poll() {
  %wanted = load atomic i32, ptr @stop_wanted monotonic, align 4
  %go_on = icmp eq i32 %wanted, 0
  br i1 %go_on, label %done, label %stop
stop:
  call void @collect()
  br label %done
done:
  ret void
}
"""

# By name: the body of a function from `header` to an object.
ALLOCATORS = {
    "ref": "return new_ref(header);",
    "plain": "return (void GC *)new_plain(header);",
    "word": "return (void GC *)new_word(header);",
    "in_c": "return (void GC *)new_in_c(header);",
    "bump_word": """word GC *object;
        word start = BUFFER.next, end = start + BYTES(header);
        if (__builtin_expect(end > BUFFER.limit, 0))
            return new_ref(header);
        BUFFER.next = end, object = (word GC *)start, *object = header;
        return object;""",
    "bump_plain": """word *start = (word *)BUFFER.next;
        if ((word)start + BYTES(header) > BUFFER.limit)
            start = (word *)new_plain(header);
        else
            BUFFER.next += BYTES(header), *start = header;
        return (void GC *)start;""",
}

HELPERS = """
#ifdef __cplusplus
#define COPY(to, from) __builtin_memmove(&(to), &(from), sizeof(to))
#else
#define COPY(to, from) ((to) = (from))
#endif
#ifdef __clang__
#define MUSTTAIL __attribute__((musttail))
#else
#define MUSTTAIL
#endif
#define INT(n) ((Ref)((word)(n) << 1 | 1))
#define IS_INT(value) ((word)(value) & 1)
#define NUMBER(value) ((word)((long long)(value) >> 1))
#define UNTAG(value) ((Ref)((word)(value) & ~(word)7))
typedef struct { word header, at[]; } Words;
typedef struct { word header; Ref at[]; } Refs;
typedef struct { word header; Ref box; void GC *next; } Link;

static HINT Ref box(word number)
{
    Ref made = (Ref)ALLOCATE(HEADER(0, 1, 1));
    made->number = number;
    return made;
}
static HINT void leaf_fill(Refs GC *refs, Ref with)
{
    for (word i = 0; i < COUNT(refs->header); i++)
        refs->at[i] = with;
}
static HINT word leaf_sum_plainly(Words GC *words)
{
    word sum = 0, *plain = (word *)words->at;
    for (word i = 0; i < COUNT(words->header); i++)
        sum += plain[i];
    return sum;
}
static HINT word leaf_peek(word address) { return ((word *)address)[1]; }
static HINT void add_to(word GC *field, word more) { if (field) *field += more; }
static HINT Ref bare_either(word which, Ref a, Ref b) { return which & 1 ? a : b; }
static HINT word bare_mix(word a) { return a * 6364136223846793005 + 1442695040888963407; }
static HINT word bare_through(word a) { collect(); return a ^ 5; }
static HINT Ref add_values(Ref a, Ref b)
{
    if (IS_INT(a) && IS_INT(b))
        return (Ref)((word)a + (word)b - 1);
    return box((IS_INT(a) ? NUMBER(a) : a->number) + (IS_INT(b) ? NUMBER(b) : b->number));
}
static HINT void leave_scope(Ref *kept) { collect(); total += (*kept)->number; }
static HINT word weigh(const Variant variant[restrict static 1], word rounds, Ref other)
{
    word sum = 0;
    for (word i = 0; i < rounds; i++) {
        Ref chosen = variant->is_ref ? variant->ref : other;
        collect();
        sum += i & 1 ? chosen->number : 1;
    }
    return sum;
}
"""

SHAPE_HELPERS = """
typedef struct { word header; SHAPE at[]; } SHAPE_Array;
typedef struct { SHAPE *local; Ref *box; } SHAPE_Closure;
static HINT void get_SHAPE(SHAPE *to, SHAPE GC *from) { COPY(*to, *from); }
static HINT void put_SHAPE(SHAPE GC *to, const SHAPE *restrict from) { COPY(*to, *from); }
static HINT void enclosed_get_SHAPE(SHAPE_Closure *closure, SHAPE_Array GC *from)
{
    COPY(*closure->local, from->at[0]);
}
static HINT void enclosed_put_SHAPE(SHAPE_Closure *closure, SHAPE_Array GC *to)
{
    *closure->box = box((*closure->box)->number + 1);
    COPY(to->at[0], *closure->local), MARK(to);
}
static HINT SHAPE_Array GC *twin_SHAPE(SHAPE_Array GC *restrict from, SHAPE_Array GC *first)
{
    COPY(first->at[0], from->at[0]), MARK(first);
    SHAPE_Array GC *second = (SHAPE_Array GC *)ALLOCATE(SHAPE_HEADER(1));
    COPY(second->at[0], from->at[0]);
    return second;
}
"""


class Shape:
    """A struct. Each of its words is a GC pointer (p), a word (w), or two smaller numbers (n)."""

    def __init__(self, name, rng):
        self.name, size = name, rng.choice(STRUCT_SIZES)
        self.kinds = [rng.choice("ppwn" if i < 15 else "w") for i in range(size)]
        self.kinds[rng.randrange(min(size, 15))] = "p"
        self.refs = [f"f{i}" for i, kind in enumerate(self.kinds) if kind == "p"]
        self.numbers = [f"f{i}" for i, kind in enumerate(self.kinds) if kind != "p"]

    def definition(self):
        forms = {"p": "Ref f{0};", "w": "word f{0};", "n": "unsigned f{0}; char c{0};"}
        mask = sum(1 << i for i, kind in enumerate(self.kinds) if kind == "p")
        fields = " ".join(forms[kind].format(i) for i, kind in enumerate(self.kinds))
        return (f"typedef struct {{ {fields} }} {self.name};\n"
                f"#define {self.name}_HEADER(count) HEADER({mask}, {len(self.kinds)}, count)\n"
                + SHAPE_HELPERS.replace("SHAPE", self.name))


@dataclass
class Function:
    name: str
    module: int
    result: object  # "word", "Ref" or a Shape.
    parameters: list  # Of kinds: "word", "Ref", or a Shape with "pointer", "value" or "array".
    is_static: bool = False

    def heading(self):
        forms = {"pointer": "{0} *{1}", "value": "{0} {1}", "array": "{0}_Array GC *{1}"}
        parameters = [f"{kind} a{i}" if isinstance(kind, str)
                      else forms[kind[1]].format(kind[0].name, f"a{i}")
                      for i, kind in enumerate(self.parameters)]
        result = getattr(self.result, "name", self.result)
        return f"{result} {self.name}({', '.join(parameters) or 'void'})"


@dataclass
class Scope:
    refs: list = field(default_factory=list)  # Variables that point to a box.
    values: list = field(default_factory=list)  # A box or a tagged integer.
    structs: list = field(default_factory=list)  # (shape, expression) in plain memory.
    arrays: list = field(default_factory=list)  # (shape, variable) on the heap.
    words: list = field(default_factory=list)
    vectors: list = field(default_factory=list)

    def inner(self):
        return Scope(*(list(names) for names in vars(self).values()))


class Body(LanguageIdioms):
    """One function's statements. `sum` takes in all that they read."""

    def __init__(self, program, function):
        self.program, self.function, self.rng = program, function, program.rng
        self.is_cxx = program.is_cxx[function.module]
        self.lines, self.count, self.depth, self.loops = ["word sum = total;"], 0, 0, 0
        self.calls_left = MOST_CALLS
        self.scope = Scope()
        for i, kind in enumerate(function.parameters):
            if kind == "word":
                self.add(f"sum += a{i};")
            elif kind == "Ref":
                self.scope.refs.append(f"a{i}")
            elif kind[1] == "array":
                self.scope.arrays.append((kind[0], f"a{i}"))
            else:
                self.scope.structs.append(
                    (kind[0], f"(*a{i})" if kind[1] == "pointer" else f"a{i}"))

    def add(self, line):
        self.lines.append(line)

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def declare(self, kind, value, names=None):
        name = self.name()
        self.add(f"{kind} {name} = {value};")
        if names is not None:
            names.append(name)
        return name

    def mix(self, number):
        self.add(f"sum = sum * 31 + {number};")

    def below(self, limit):
        return self.rng.choice([f"(sum >> {self.rng.randrange(9)}) % ({limit})", "0"])

    def condition(self):
        return f"sum >> {self.rng.randrange(12)} & 1"

    def length(self, most):
        return self.rng.choice([self.rng.randrange(1, most), f"1 + sum % {most}"])

    def allocate(self, kind, header):
        return f"({kind} GC *)new_by_{self.rng.choice(self.program.allocators)}({header})"

    def some(self, names, make):
        if not names or self.rng.randrange(5) == 0:
            make()
        return self.rng.choice(names)

    def ref(self):
        return self.some(self.scope.refs, self.new_box)

    def struct(self, shape):
        if not any(known is shape for known, _ in self.scope.structs):
            self.new_struct(shape)
        return self.rng.choice([name for known, name in self.scope.structs if known is shape])

    def array(self, shape):
        if not any(known is shape for known, _ in self.scope.arrays):
            self.new_array(shape)
        return self.rng.choice([name for known, name in self.scope.arrays if known is shape])

    def element(self, array):
        return f"{array}->at[{self.below(f'COUNT({array}->header)')}]"

    def place(self, shape):
        """A struct anywhere, and what must follow a write to it."""
        if self.rng.randrange(2):
            return self.struct(shape), ""
        array = self.array(shape)
        return self.element(array), f" MARK({array});"

    def shape(self):
        return self.rng.choice(self.program.shapes)

    def block(self, heading, last=""):
        outer, self.scope = self.scope, self.scope.inner()
        self.depth += 1
        self.add(heading + " {")
        for _ in range(self.rng.randrange(1, 4)):
            self.statement()
        self.add(last + "}")
        self.depth -= 1
        self.scope = outer

    # The idioms. Each adds one or more statements.

    def new_box(self):
        if self.rng.randrange(2):
            self.declare("Ref", "box(sum & 0xffff)", self.scope.refs)
        else:
            made = self.declare("Ref", self.allocate("Box", "HEADER(0, 1, 1)"), self.scope.refs)
            self.add(f"{made}->number = {self.rng.randrange(999)};")

    def new_struct(self, shape=None):
        shape, name = shape or self.shape(), self.name()
        values = [self.ref() if kind == "p" else f"{i}" if kind == "w" else "3, 4"
                  for i, kind in enumerate(shape.kinds)]
        self.add(f"{shape.name} {name} = {{{', '.join(values)}}};")
        self.scope.structs.append((shape, name))

    def new_local_array(self):
        shape, name, size = self.shape(), self.name(), self.rng.choice([2, 3, 8])
        self.add(f"{shape.name} {name}[{size}]; for (word i = 0; i < {size}; i++) "
                 f"COPY({name}[i], {self.struct(shape)});")
        self.scope.structs += [(shape, f"{name}[{self.below(size)}]") for _ in range(2)]

    def new_array(self, shape=None):
        shape = shape or self.shape()
        first, count = self.struct(shape), self.rng.choice([1, self.length(6)])
        name = self.declare(f"{shape.name}_Array GC *",
                            self.allocate(f"{shape.name}_Array", f"{shape.name}_HEADER({count})"))
        self.add(f"COPY({name}->at[0], {first});" if count == 1 else
                 f"__builtin_memset({name}->at, 0, BYTES({name}->header) - 8); "
                 f"for (word i = 0; i < COUNT({name}->header); i++) "
                 f"COPY({name}->at[i], {first}), MARK({name});")
        self.scope.arrays.append((shape, name))

    def fill_in_later(self):
        """The first stores look dead, if the optimiser takes the allocator for malloc."""
        name = self.declare("Link GC *", self.allocate("Link", "HEADER(3, 2, 1)"))
        self.add(f"{name}->box = 0, {name}->next = 0;")
        self.add(f"{name}->box = {self.declare('Ref', 'box(sum & 7)')}, MARK({name}); collect();")
        self.declare("Ref", f"{name}->box", self.scope.refs)

    def build_list(self):
        name = self.declare("Link GC *", "0")
        self.add(f"for (word i = {self.length(9)}; i; i--) {{ Ref item = {self.ref()}; "
                 f"Link GC *link = {self.allocate('Link', 'HEADER(3, 2, 1)')}; "
                 f"link->box = item, link->next = {name}, {name} = link; }}")
        self.add(f"for (; {name}; {name} = (Link GC *){name}->next) sum += {name}->box->number;")

    def copy(self):
        shape = self.shape()
        (to, mark), (source, _) = self.place(shape), self.place(shape)
        self.add(f"COPY({to}, {source});{mark}")

    def copy_by_helper(self):
        shape = self.shape()
        local, array, other = self.struct(shape), self.array(shape), self.array(shape)
        self.add(f"get_{shape.name}(&{local}, &{self.element(array)});")
        self.new_box()
        self.add(f"put_{shape.name}(&{self.element(other)}, &{local}), MARK({other});")

    def copy_twice(self):
        shape = self.shape()
        source = self.array(shape)
        self.new_array(shape)
        name = self.declare(f"{shape.name}_Array GC *",
                            f"twin_{shape.name}({source}, {self.scope.arrays[-1][1]})")
        self.scope.arrays.append((shape, name))

    def capture(self):
        shape = self.shape()
        closure = self.declare(f"{shape.name}_Closure", f"{{&{self.struct(shape)}, &{self.ref()}}}")
        self.add(f"enclosed_get_{shape.name}(&{closure}, {self.array(shape)});")
        self.add(f"enclosed_put_{shape.name}(&{closure}, {self.array(shape)});")

    def read(self):
        shape = self.shape()
        place = self.place(shape)[0]
        self.declare("Ref", f"{place}.{self.rng.choice(shape.refs)}", self.scope.refs)
        if shape.numbers:
            self.mix(f"{place}.{self.rng.choice(shape.numbers)}")

    def write(self):
        shape = self.shape()
        ref, (place, mark) = self.ref(), self.place(shape)
        self.add(f"{place}.{self.rng.choice(shape.refs)} = {ref};{mark}")

    def use(self):
        a, b = self.ref(), self.ref()
        self.add(self.rng.choice([
            f"sum = sum * 31 + {a}->number;", f"{a} = {b};", f"sum += {a} == {b};", "collect();",
            f"add_to(&{a}->number, sum & 3);", f"sum += leaf_peek((word){a});",
            f"{a} = bare_either(sum, {a}, {b});", "sum = bare_mix(bare_through(sum));",
            f"{a} = {self.condition()} ? {a} : {b};", f"{a}->number++;",
            f"sum += add_pairs(2, {a}->number, 2.0, sum, (double)(sum & 63));",
            f"global_refs[sum & 3] = {a}; collect(); {b} = global_refs[sum & 3];",
            f"{a} = (Ref)__atomic_exchange_n(&global_refs[0], {a}, __ATOMIC_RELAXED); "
            f"{a} = {a} ? {a} : global_refs[0];"]))

    def new_words(self):
        name = self.declare("Words GC *",
                            self.allocate("Words", f"HEADER(0, 1, {self.length(70)})"),
                            self.scope.words)
        self.add(f"for (word i = 0; i < COUNT({name}->header); i++) {name}->at[i] = i + sum;")

    def loop_over_words(self):
        a, b = (self.some(self.scope.words, self.new_words) for _ in range(2))
        both = f"for (word i = 0; i < COUNT({a}->header) && i < COUNT({b}->header); i++)"
        counted = f"for (word i = 0, n = COUNT({a}->header); i < n; i++)"
        self.add(self.rng.choice([
            f"{counted} sum += {a}->at[i] ^ i;",
            f"{both} {a}->at[i] += {b}->at[i] * 3;",
            f"{counted} {a}->at[i] += {self.ref()}->number;",
            f"{both} __atomic_store_n(&{a}->at[i], {b}->at[i], __ATOMIC_RELAXED);",
            f"for (word k = 0; k < (sum & 3); k++) {{ collect(); {counted} {a}->at[i] += k; }}",
            f"sum += leaf_sum_plainly({a});",
            f"for (word GC *at = {a}->at, *end = at + COUNT({a}->header); "
            f"at {self.rng.choice(['<', '!='])} end; at++) "
            f"{{ if (*at % 16 == 0) collect(); sum += *at + (word)(end - at); }}"]))

    def new_vector(self):
        ref = self.ref()
        name = self.declare("Refs GC *", self.allocate("Refs", f"HEADER(1, 1, {self.length(40)})"),
                            self.scope.vectors)
        self.add(f"leaf_fill({name}, {ref});")

    def loop_over_refs(self):
        a, b = (self.some(self.scope.vectors, self.new_vector) for _ in range(2))
        counted = f"for (word i = 0, n = COUNT({a}->header); i < n; i++)"
        self.add(self.rng.choice([
            f"{counted} sum += {a}->at[i]->number;",
            f"{counted} {a}->at[i] = {self.ref()}, MARK({a});",
            f"{counted} if (i % 8 == 1) {{ Ref made = box(i); {a}->at[i] = made, MARK({a}); }}",
            f"if (COUNT({a}->header) <= COUNT({b}->header)) {counted} "
            f"{a}->at[i] = {b}->at[n - 1 - i], MARK({a});",
            f"for (word k = 0; k < (sum & 3); k++) {{ collect(); "
            f"leaf_fill({a}, {self.ref()}), MARK({a}); }}",
            f"if (COUNT({a}->header) > 3) {{ Ref kept[4]; word n = (sum & 3) + 1; "
            f"for (word i = 0; i < n; i++) kept[i] = {a}->at[n - 1 - i]; collect(); "
            f"for (word i = 0; i < n; i++) {a}->at[i] = kept[i], MARK({a}); }}",
            f"if (COUNT({a}->header) > 3) {{ Ref p = {a}->at[0], q = {a}->at[1]; collect(); "
            f"{a}->at[2] = p, {a}->at[3] = q, MARK({a}); }}"]))

    def use_variant(self):
        ref, rounds = self.ref(), self.length(4)
        if self.rng.randrange(2):
            name, last = "(&global_variant)", f"sum += weigh(&global_variant, {rounds}, {ref});"
        else:
            name = self.declare("Variant GC *", self.allocate("Variant", "VARIANT_HEADER"))
            last = ""
        self.add(f"{name}->is_ref = {self.condition()}; "
                 f"if ({name}->is_ref) {name}->ref = {ref}; else {name}->number = 0x1230;")
        chosen = self.declare("Ref", f"({self.rng.choice(['collect()', '(void)0'])}, "
                                     f"{name}->is_ref ? {name}->ref : {ref})")
        self.add(f"collect(); if ({self.condition()}) sum += {chosen}->number; {last}")

    def new_value(self):
        self.declare("Ref", self.rng.choice(["INT(sum & 255)", "INT(7)", self.ref()]),
                     self.scope.values)

    def use_tags(self):
        a, b = (self.some(self.scope.values, self.new_value) for _ in range(2))
        ref = self.ref()
        self.add(self.rng.choice([
            f"{a} = add_values({a}, {b});",
            f"if (IS_INT({a})) {{ word n = (word){a}; collect(); "
            f"{a} = (Ref)(n + 2 * (sum & 7)); }}",
            f"if (IS_INT({a})) for (word i = 0; i < (sum & 7); i++) "
            f"{a} = (Ref)((word){a} + 8 * i);",
            f"{{ Ref tagged = (Ref)((word){ref} | 2); collect(); {ref} = UNTAG(tagged); }}",
            f"{{ Ref tagged = (Ref)((char GC *){ref} + 4); global_refs[1] = tagged; collect(); "
            f"{ref} = global_refs[1] = (Ref)((char GC *)global_refs[1] - 4); }}",
            f"{{ Refs GC *ints = {self.allocate('Refs', 'HEADER(1, 1, 1 + sum % 50)')}; "
            "word n = COUNT(ints->header); leaf_fill(ints, INT(1)); Ref all = INT(0); "
            "for (word i = 0; i < n; i++) ints->at[i] = (Ref)((word)ints->at[i] + 2 * i); "
            "for (word i = 0; i < n; i++) all = (Ref)((word)all + (word)ints->at[i] - 1); "
            f"{a} = all; }}"]))
        self.mix(f"(IS_INT({a}) ? NUMBER({a}) : {a}->number)")

    def call_expression(self, callee):
        arguments = [
            "sum" if kind == "word" else self.ref() if kind == "Ref"
            else self.array(kind[0]) if kind[1] == "array"
            else "&" + self.struct(kind[0]) if kind[1] == "pointer"
            else self.struct(kind[0]) if self.is_cxx else self.place(kind[0])[0]
            for kind in callee.parameters]
        name = callee.name
        if self.rng.randrange(4) == 0:
            name = self.declare(f"__typeof__({name}) *{self.rng.choice(['volatile', ''])}", name)
        return f"{name}({', '.join(arguments)})"

    def call(self):
        callee = self.program.pick_callee(self.function)
        if not callee or self.loops or not self.calls_left:
            return self.use()
        self.calls_left -= 1
        value = self.call_expression(callee)
        if callee.result == "word":
            self.mix(self.declare("word", value))
        elif callee.result == "Ref":
            self.declare("Ref", value, self.scope.refs)
        else:
            self.scope.structs.append((callee.result, self.declare(callee.result.name, value)))

    def bounce(self):
        """So deep a recursion overflows the stack unless each of its calls is a jump."""
        self.declare("Ref", f"ping({self.ref()}, {self.program.bounces})", self.scope.refs)

    def branch(self):
        self.block(f"if ({self.condition()})")
        if self.rng.randrange(2):
            self.block("else")

    def loop(self):
        self.loops += 1
        counter = self.name()
        self.block(f"for (word {counter} = {self.length(4)}; {counter}; {counter}--)")
        self.loops -= 1

    def throw(self):
        self.add("if (sum % 5 == 0) throw_number(sum);")

    def handle(self):
        if self.is_cxx:
            self.block("try", "if (sum & 1) throw_number(sum);")
            self.block("catch (word thrown)", "sum += thrown;")
        else:
            self.declare("__attribute__((cleanup(leave_scope))) Ref", self.ref())

    def statement(self):
        idioms = [idiom for idiom in self.program.idioms
                  if self.depth < 2 or idiom not in (Body.branch, Body.loop, Body.handle)]
        self.rng.choice(idioms)(self)

    def text(self):
        for _ in range(self.rng.randrange(3, 11)):
            self.statement()
        self.call()
        result = self.function.result
        value = ("sum" if result == "word" else self.ref() if result == "Ref"
                 else self.struct(result))
        for ref in self.scope.refs:
            self.mix(f"{ref}->number")
        for shape, name in self.scope.structs + [(s, f"{a}->at[0]") for s, a in self.scope.arrays]:
            self.mix(" + ".join(f"{name}.{ref}->number" for ref in shape.refs[:3]))
        hint = self.program.hint() if self.function.is_static else ""
        return "\n    ".join([f"{'static' * self.function.is_static} {hint} "
                              f"{self.function.heading()}\n{{", *self.lines,
                              "total += sum;", f"return {value};"]) + "\n}\n"


PLAIN_IDIOMS = [
    Body.new_box, Body.new_struct, Body.new_local_array, Body.new_array, Body.fill_in_later,
    Body.build_list, Body.copy, Body.copy_by_helper, Body.copy_twice, Body.capture, Body.read,
    Body.write, Body.loop_over_words, Body.loop_over_refs, Body.use_variant, Body.bounce]
LANGUAGE_IDIOMS = [Body.use_globals, Body.use_scope, Body.use_variable_arrays, Body.use_deopt,
                   Body.use_errors, Body.fill_from_literal]
COMMON_IDIOMS = [Body.use, Body.use, Body.call, Body.branch, Body.loop]


class Program:
    """`modules` holds the source of each managed module, and `is_cxx` its language.

    `passes_small_structs` is whether the CPU's C convention keeps their GC pointers' type, and
    `makes_jumps` whether the optimiser will find tail calls.
    """

    def __init__(self, seed, passes_small_structs=True, makes_jumps=True, has_thread_locals=True,
                 may_be_managed_c=True, may_longjmp=True, may_throw=True):
        self.rng = rng = random.Random(seed)
        self.is_managed_c = may_be_managed_c and rng.randrange(2) == 0
        self.forces_homes = seed % 2 == 1
        self.has_interior_pointers = rng.randrange(3) == 0
        self.passes_small_structs = passes_small_structs or self.is_managed_c
        self.has_polls, self.is_tagged, self.throws = (rng.randrange(n) == 0 for n in (2, 3, 3))
        self.throws &= may_throw
        self.strategy = rng.choice(["stackmap", "stackmap", "statepoint-example"])
        self.claims_malloc, self.declares_managed = rng.randrange(2), rng.randrange(2)
        self.allocators = rng.sample(sorted(ALLOCATORS), rng.randrange(1, 4))
        self.allocators += ["bump_gc"] * self.has_interior_pointers
        self.buffer = rng.choice(["buffer", "(*own_buffer)" if has_thread_locals else "buffer"])
        self.thread_model = rng.choice(["", "(initialexec)", "(localexec)"])
        self.shapes = [Shape(f"S{i}", rng) for i in range(rng.randrange(1, 4))]
        self.is_cxx = [self.throws and rng.randrange(2) for _ in range(rng.randrange(1, 4))]
        self.is_cxx[0] = self.throws
        self.must_jump = not makes_jumps or rng.randrange(2)
        self.bounces = "sum & 3" if self.has_polls else rng.choice(["sum & 3", 300_000])
        # A few idioms at a time meet each other more often than all of them would.
        self.idioms = [*rng.sample(PLAIN_IDIOMS, rng.randrange(3, 10)), *COMMON_IDIOMS,
                       *rng.sample(LANGUAGE_IDIOMS + [Body.use_setjmp] * may_longjmp, 3),
                       *[Body.use_tags, Body.use_tags, Body.use_nan_boxes] * self.is_tagged,
                       *[Body.use_interior_pointers] * 2 * self.has_interior_pointers,
                       *[Body.use_unions] * 2 * self.is_managed_c,
                       *[Body.throw, Body.handle, Body.handle] * self.throws]

        self.functions, texts = [], [[] for _ in self.is_cxx]
        for number in range(rng.randrange(2, 5)):
            function = self.choose_function(f"f{number}")
            texts[function.module].append(Body(self, function).text())
            self.functions.append(function)
        texts[0] += [Body(self, Function("top", 0, "word", [])).text(), self.entry()]
        texts[-1].append(self.bouncers())
        self.modules = [self.module(text, is_cxx) for text, is_cxx in zip(texts, self.is_cxx)]

    def hint(self):
        return self.rng.choice(["inline", "inline", "inline __attribute__((always_inline))",
                                "__attribute__((noinline))"])

    def choose_function(self, name):
        rng = self.rng
        by_value = [shape for shape in self.shapes
                    if self.passes_small_structs or len(shape.kinds) > 2]
        kinds = ["word", "Ref", "Ref", *((shape, "value") for shape in by_value),
                 *((shape, form) for shape in self.shapes for form in ("pointer", "array"))]
        return Function(name, rng.randrange(len(self.is_cxx)),
                        rng.choice(["word", "Ref", *by_value]),
                        ["word"] * rng.choice([0, 0, 5, 8] if self.is_managed_c else [0])
                        + rng.choices(kinds, k=rng.randrange(4)), rng.randrange(3) == 0)

    def pick_callee(self, caller):
        known = [function for function in self.functions
                 if not function.is_static or function.module == caller.module]
        return self.rng.choice(known[-2:]) if known else None

    def entry(self):
        call = "try { sum += top(); } catch (word n) { sum ^= n; }" if self.throws else (
            "sum += top();")
        return ("word run(void) { word sum = 0; "
                f"takes_interior_pointers = {int(self.has_interior_pointers)}; "
                f"for (int i = 0; i < 2; i++) {call} return sum; }}\n")

    def bouncers(self):
        """Unless the source demands the jump, the two differ in their parameters."""
        jump, extra, passed = (("MUSTTAIL", "", "") if self.must_jump
                               else ("", ", word more, double scale", ", n & 3, 2"))
        step = "1" if self.must_jump else "(word)(more * scale)"
        return f"""
            __attribute__((noinline)) Ref pong(Ref ref, word n{extra})
            {{
                ref->number += {step};
                {jump} return ping(ref, n - 1);
            }}
            __attribute__((noinline)) Ref ping(Ref ref, word n)
            {{
                if (!n) {{ collect(); return ref; }}
                {jump} return pong(ref, n{passed});
            }}\n"""

    def module(self, texts, is_cxx):
        allocators = "".join(
            f"static HINT void GC *new_by_{name}(word header) "
            f"{{ {ALLOCATORS.get(name, GC_BUMP)} }}\n" for name in self.allocators)
        helpers = "".join([allocators, HELPERS, *(shape.definition() for shape in self.shapes),
                           LANGUAGE_HELPERS, INTERIOR_HELPERS * self.has_interior_pointers,
                           UNION_HELPERS * self.is_managed_c])
        helpers = re.sub(r"^static (?=HINT \w+ leaf_)", "static LEAF ", helpers, flags=re.MULTILINE)
        helpers = re.sub("HINT", lambda _: self.hint(), helpers).replace("BUFFER", self.buffer)
        helpers = re.sub("ALLOCATE", lambda _: f"new_by_{self.rng.choice(self.allocators)}",
                         helpers)
        if is_cxx:
            helpers = helpers.replace("[restrict static 1]", "[1]")
            helpers = helpers.replace("restrict", "__restrict")
        return "".join([
            '#include "idioms/heap.h"\n', self.preamble(), 'extern "C" {\n' * is_cxx, helpers,
            "Ref ping(Ref ref, word n);\n",
            *(f"static {shape.name} own_{shape.name}[2];\n" for shape in self.shapes),
            *(f"{function.heading()};\n" for function in self.functions if not function.is_static),
            *texts, "}\n" * is_cxx])

    def preamble(self):
        words = ["#include <stackmap/managed.h>", "#define LEAF SM_LEAF",
                 "#define OBJECT SM_STACK_OBJECT", "SM_TAGGED_VALUES;" * self.is_tagged,
                 "SM_INTERIOR_POINTERS;" * self.has_interior_pointers, C_POLL * self.has_polls]
        return "\n".join([f"#if defined __clang__ && {int(self.is_managed_c)}", *words, "#else",
                          "#define LEAF", "#define OBJECT(type)", "#endif\n"])

    def annotate(self, ir):
        """Adds to one module's IR what its source has not said."""
        def annotate_function(match):
            head, name, attributes, rest = match.groups()
            is_defined = head.startswith("define")
            if "leaf_" in name and not self.is_managed_c:
                attributes += ' "gc-leaf-function"'
            if name.startswith("new_") and not is_defined and self.claims_malloc:
                head = re.sub(r"(noalias )?(ptr[^@]*@)", r"noalias \2", head)
                attributes += " memory(inaccessiblemem: readwrite) willreturn" + (
                    ' allockind("alloc,uninitialized")' * (name != "new_word"))
            is_managed = "bare_" not in name and (
                is_defined or self.declares_managed and re.fullmatch(r"f\d+|ping", name))
            strategy = f' gc "{self.strategy}"' * bool(is_managed and not self.is_managed_c)
            comdat, rest = re.fullmatch(r"((?: comdat)?(?: align \d+)?)(.*)", rest).groups()
            return f"{head}{attributes}{comdat}{strategy}{rest}"

        ir = re.sub(r"^((?:define|declare) [^@\n]*@(\w+)\(.*\))( (?:\w+_addr )?#\d+)(.*)$",
                    annotate_function, ir, flags=re.MULTILINE)
        ir = ir.replace("external thread_local", f"external thread_local{self.thread_model}")
        ir = re.sub(r"(store atomic i64 .*) monotonic", r"\1 unordered", ir)
        ir = re.sub(r"((?:call|invoke) void @collect_knowing\(ptr addrspace\(1\))"
                    r" noundef (%[\w.]+)\)( #\d+)?",
                    r'\1 null)\3 [ "deopt"(ptr addrspace(1) \2, { i8, i64 } { i8 1, i64 2 }) ]', ir)
        flags = ["homes"] * self.forces_homes
        if not self.is_managed_c:
            flags += ["tagged"] * self.is_tagged + ["interior"] * self.has_interior_pointers
        if self.has_polls and not self.is_managed_c:
            ir += "declare void @collect()\n" * ("@collect(" not in ir)
            ir += "@stop_wanted = external global i32\n" + POLL
        for number, flag in enumerate(flags, 99997):
            ir = ir.replace("!llvm.module.flags = !{", f"!llvm.module.flags = !{{!{number}, ")
            ir += f'!{number} = !{{i32 1, !"stackmap.{flag}", i32 1}}\n'
        return ir
