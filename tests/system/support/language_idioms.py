"""The idioms of idioms.py for languages whose values are more than plain pointers in registers."""

C_POLL = "SM_POLL { if (__atomic_load_n(&stop_wanted, __ATOMIC_RELAXED)) collect(); }"

GC_BUMP = """word GC *start = BUFFER.cursor;
    if ((word)start + BYTES(header) > BUFFER.limit)
        return new_ref(header);
    BUFFER.cursor = start + BYTES(header) / 8, *start = header;
    return start;"""

LANGUAGE_HELPERS = """
#if defined __clang__ && !defined __riscv
#define SWIFT(what) __attribute__((what))
#else
#define SWIFT(what)
#endif
#ifdef _WIN32 /* No program calls it there, where it is built in with other parameters. */
#define _setjmp other_setjmp
#endif
int _setjmp(void *landing) __attribute__((returns_twice));
void _longjmp(void *landing, int value) __attribute__((noreturn));
typedef struct { word header; Ref at[6]; } Six;
static Ref own_ref;
__attribute__((weak)) Ref shared_refs[5000];

static inline Ref from_double(double number)
{
    word bits;
    __builtin_memcpy(&bits, &number, 8);
    return (Ref)(bits + ((word)1 << 49));
}
static inline double to_double(Ref value)
{
    word bits = (word)value - ((word)1 << 49);
    double number;
    __builtin_memcpy(&number, &bits, 8);
    return number;
}
static HINT SWIFT(swiftcall) word may_fail(word n, void *SWIFT(swift_context) unused,
                                           word **SWIFT(swift_error_result) error)
{
    if (n & 1)
        *error = &total, total += box(n & 255)->number;
    collect();
    return n >> 3;
}
static __attribute__((noinline)) void leave(void *landing, Ref held)
{
    collect();
    total += held->number;
    _longjmp(landing, 1);
}
static __attribute__((noinline)) Ref jump_back(Ref first, Ref second, word n)
{
    word landing[64];
    Ref volatile changed = first;
    Ref outer[n];
    outer[n - 1] = second;
    if (!_setjmp(landing)) {
        Ref inner[n + 1];
        inner[n] = changed = box(first->number + 1);
        collect();
        leave(landing, inner[n]);
    }
    collect();
    total += first->number + outer[n - 1]->number;
    return changed;
}
"""

INTERIOR_HELPERS = """
typedef struct { word GC *start; word length; } Slice;
static word GC *own_place;
static HINT void add_later(word GC *place, word more) { collect(); *place += more; }
static HINT word GC *place_in(Words GC *words, word i) { collect(); return &words->at[i]; }
static HINT word sum_slice(const Slice *slice)
{
    word sum = 0;
    for (word i = 0; i < slice->length; i++) {
        if (i % 8 == 0)
            collect();
        sum += slice->start[i];
    }
    return sum;
}
"""

UNION_HELPERS = "".join(f"""
typedef struct {{ word is_ref; union {{ {members} }}; {more} }} {name};
OBJECT({name});
static {name} own_{name}[2];
static HINT {name} make_{name}(word which, Ref ref)
{{
    {name} made = {{which & 1}};
    if (made.is_ref) made.ref = ref; else made.number = 0x1230;
    collect();
    return made;
}}
static HINT word weigh_{name}({name} first, word n, {name} second)
{{
    for (; n; n--) collect();
    return (first.is_ref ? first.ref->number : first.number) + second.is_ref;
}}
""" for name, members, more in [("Either", "word number; Ref ref;", ""),
                                ("Swapped", "Ref ref; word number;", ""),
                                ("Large", "Ref ref; word number;", "word more[2];")])


class LanguageIdioms:
    """A part of idioms.Body."""

    def use_globals(self):
        a, b, shape = self.ref(), self.ref(), self.shape()
        local, own = self.struct(shape), f"own_{shape.name}[sum & 1]"
        self.add(self.rng.choice([
            f"own_ref = {a}; collect(); {b} = own_ref;",
            f"{{ static Ref last; if (!last) last = {a}; collect(); sum += last->number; }}",
            f"shared_refs[sum % 5000] = {a}; collect(); {b} = shared_refs[sum % 5000];",
            f"COPY({own}, {local}); collect(); COPY({local}, {own});"]))

    def use_scope(self):
        thrown = "sum % 7 == 0" if self.program.throws else "0"
        self.declare("Ref", f"(Ref)hold_in_c((word){self.ref()}, {thrown})", self.scope.refs)

    def use_variable_arrays(self):
        a, b, shape = self.ref(), self.ref(), self.shape()
        local, count = self.struct(shape), self.rng.choice([self.length(9), "1 + sum % 3"])
        self.add(self.rng.choice([
            f"{{ word n = {count}; Ref many[n]; for (word i = 0; i < n; i++) many[i] = box(i); "
            f"many[0] = {a}; collect(); {b} = many[sum % n]; }}",
            f"{{ word n = {count}; {shape.name} many[n]; for (word i = 0; i < n; i++) "
            f"COPY(many[i], {local}); collect(); COPY({local}, many[n - 1]); }}",
            f"for (word k = 1; k < 4; k++) {{ Ref many[k + (sum & 1)]; many[k - 1] = {a}; "
            f"collect(); {b} = many[k - 1]; }} collect();",
            f"{{ Ref many[5000]; many[sum % 5000] = {a}; collect(); {b} = many[sum % 5000]; }}"]))

    def use_deopt(self):
        words = self.some(self.scope.words, self.new_words)
        self.add(f"collect_knowing(&{words}->at[{self.below(f'COUNT({words}->header)')}]);")

    def use_errors(self):
        error = self.declare("word *", "0")
        self.mix(self.declare("word", f"may_fail(sum, 0, &{error})"))
        self.add(f"collect(); if ({error}) sum += *{error};")

    def fill_from_literal(self):
        """clang fills the rest of the array by a loop, which must have no poll."""
        refs = ", ".join(self.ref() for _ in range(4))
        if self.is_cxx:
            return
        six = self.declare("Six GC *", self.allocate("Six", "HEADER(1, 1, 6)"))
        self.add(f"*{six} = (Six){{HEADER(1, 1, 6), {{{refs}}}}}; collect();")
        self.mix(f"{six}->at[3]->number + !{six}->at[5]")

    def use_setjmp(self):
        self.declare("Ref", f"jump_back({self.ref()}, {self.ref()}, {self.length(5)})",
                     self.scope.refs)

    def use_nan_boxes(self):
        ref = self.ref()
        value = self.declare("Ref", f"{self.condition()} ? from_double(sum % 99 + 0.5) : {ref}")
        self.add(f"for (word i = 0; i < (sum & 3); i++) {{ collect(); if ((word){value} >> 48) "
                 f"{value} = from_double(to_double({value}) * 3); }}")
        self.mix(f"((word){value} >> 48 ? (word)to_double({value}) : {value}->number)")

    def use_interior_pointers(self):
        ref, words = self.ref(), self.some(self.scope.words, self.new_words)
        at = self.declare("word", self.below(f"COUNT({words}->header)"))
        self.add(self.rng.choice([
            f"add_later(&{ref}->number, sum & 3);",
            f"{{ word GC *place = place_in({words}, {at}); collect(); sum += *place; }}",
            f"own_place = &{words}->at[{at}]; collect(); sum += *own_place;",
            f"{{ Slice slice = {{&{words}->at[{at}], COUNT({words}->header) - {at}}}; "
            "sum += sum_slice(&slice); }"]))

    def use_unions(self):
        kind, ref = self.rng.choice(["Either", "Swapped", "Large"]), self.ref()
        made = self.declare(kind, f"make_{kind}(sum, {ref})")
        self.mix(self.declare("word", f"weigh_{kind}({made}, 1, make_{kind}(sum >> 1, {ref}))"))
        count = self.rng.choice(["3", "1 + sum % 3"])
        self.add(self.rng.choice([
            f"{{ {kind} many[{count}]; many[0] = {made}; collect(); {made} = many[0]; }}",
            f"own_{kind}[1] = {made}; collect(); {made} = own_{kind}[1];", "collect();"]))
        self.mix(f"({made}.is_ref ? {made}.ref->number : {made}.number)")
