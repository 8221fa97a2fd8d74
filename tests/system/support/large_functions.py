"""Seeded functions with many long-lived roots. Each statement writes its IR, and returns a Python
function that does the same to plain numbers, which gives the expected result."""

import random

MODULUS = 1_000_003


class LargeFunction:
    def __init__(self, seed, local_count, statement_count, kinds=None):
        self.rng, self.lines, self.allocas, self.names = random.Random(seed), [], [], 0
        self.kinds = kinds or ["assign", "swap", "read", "branch", "loop", "switch", "jump",
                               "catch", "scope", "forget"]
        self.values, self.total = {}, 0
        # A derived local points past the end of its box.
        self.steps = {self.alloca("%gc"): self.rng.choice([0, 0, 0, 1]) for _ in range(local_count)}
        self.locals = [*self.steps]
        body = [self.assign(0, local) for local in self.locals]
        body += [self.statement(2) for _ in range(statement_count)]
        body += [self.read(0, local) for local in self.locals]
        for action in body:
            action()
        result = self.value("load i64, ptr %total")
        self.text = "\n".join([
            'define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {',
            "%total = alloca i64", *self.allocas, "store i64 0, ptr %total", *self.lines,
            f"ret i64 {result} }}", "declare ptr @__cxa_begin_catch(ptr)",
            "declare void @__cxa_end_catch()", "declare void @llvm.lifetime.start.p0(i64, ptr)",
            "declare void @llvm.lifetime.end.p0(i64, ptr)"])

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def alloca(self, kind):
        self.allocas.append(f"%{(name := self.name())} = alloca {kind}")
        return f"%{name}"

    def value(self, text):
        self.lines.append(f"%{(name := self.name())} = {text}")
        return f"%{name}"

    def get(self, local):
        pointer = self.value(f"load %gc, ptr {local}")
        return self.value(f"getelementptr i64, %gc {pointer}, i64 {-self.steps[local]}")

    def put(self, local, box):
        pointer = self.value(f"getelementptr i64, %gc {box}, i64 {self.steps[local]}")
        self.lines.append(f"store %gc {pointer}, ptr {local}")

    def statement(self, depth):
        kinds = self.kinds if depth else [k for k in self.kinds if k in ("assign", "swap", "read")]
        return getattr(self, self.rng.choice(kinds))(depth - 1, self.rng.choice(self.locals))

    def block(self, depth, label, after):
        self.lines.append(f"{label}:")
        actions = [self.statement(depth) for _ in range(self.rng.randrange(3))]
        self.lines.append(f"br label %{after}")
        return lambda: [action() for action in actions]

    def assign(self, depth, local):
        number = self.rng.randrange(1000)
        self.put(local, self.value(f"call %gc @box(i64 {number})"))
        return lambda: self.values.update({local: number})

    def forget(self, depth, local):
        self.lines.append("call void @gc_collect()")
        return self.assign(depth, local)

    def swap(self, depth, local):
        other = self.rng.choice(self.locals)
        first, second = self.get(local), self.get(other)
        self.put(local, second), self.put(other, first)
        return lambda: self.values.update({local: self.values[other], other: self.values[local]})

    def add(self, box):
        """It is volatile, so that the box stays live until here."""
        number = self.value(f"load volatile i64, %gc {box}")
        scaled = self.value(f"mul i64 {self.value('load i64, ptr %total')}, 31")
        total = self.value(f"urem i64 {self.value(f'add i64 {scaled}, {number}')}, {MODULUS}")
        self.lines.append(f"store i64 {total}, ptr %total")

    def read(self, depth, local):
        self.add(self.get(local))
        return lambda: setattr(self, "total", (31 * self.total + self.values[local]) % MODULUS)

    def choose(self, depth, count, write_jump):
        labels, after = [self.name() for _ in range(count)], self.name()
        taken = self.rng.randrange(count)
        write_jump(self.value(f"call i64 @opaque(i64 {taken})"), labels)
        actions = [self.block(depth, label, after) for label in labels]
        self.lines.append(f"{after}:")
        return actions[taken]

    def switch(self, depth, local, count=4):
        def write_jump(way, labels):
            cases = " ".join(f"i64 {i}, label %{label}" for i, label in enumerate(labels))
            self.lines.append(f"switch i64 {way}, label %{labels[0]} [{cases}]")
        return self.choose(depth, count, write_jump)

    def branch(self, depth, local):
        return self.switch(depth, local, 2)

    def jump(self, depth, local):
        """A computed goto, one of whose edges leads straight to where paths meet."""
        label, after, is_taken = self.name(), self.name(), self.rng.randrange(2)
        place = self.alloca("ptr")
        self.lines.append(f"store volatile ptr blockaddress(@run, %{[after, label][is_taken]}), "
                          f"ptr {place}")
        self.lines.append(f"store volatile ptr blockaddress(@run, %{[label, after][is_taken]}), "
                          f"ptr {self.alloca('ptr')}")
        target = self.value(f"load volatile ptr, ptr {place}")
        self.lines.append(f"indirectbr ptr {target}, [label %{label}, label %{after}]")
        action = self.block(depth, label, after)
        self.lines.append(f"{after}:")
        return lambda: is_taken and action()

    def loop(self, depth, local):
        head, test, after, left = self.name(), self.name(), self.name(), self.alloca("i64")
        self.lines += [f"store volatile i64 2, ptr {left}", f"br label %{head}"]
        action = self.block(depth, head, test)
        self.lines.append(f"{test}:")
        fewer = self.value(f"sub i64 {self.value(f'load volatile i64, ptr {left}')}, 1")
        self.lines.append(f"store volatile i64 {fewer}, ptr {left}")
        goes_on = self.value(f"icmp ne i64 {fewer}, 0")
        self.lines += [f"br i1 {goes_on}, label %{head}, label %{after}", f"{after}:"]
        return lambda: (action(), action())

    def catch(self, depth, local):
        fine, pad, handler, after = (self.name() for _ in range(4))
        throws = self.rng.randrange(2)
        call = "@collect_and_throw(i64 1)" if throws else "@gc_collect()"
        self.lines += [f"invoke void {call} to label %{fine} unwind label %{pad}", f"{pad}:"]
        thrown = self.value(f"extractvalue {{ptr, i32}} "
                            f"{self.value('landingpad {ptr, i32} catch ptr null')}, 0")
        self.lines += [f"call ptr @__cxa_begin_catch(ptr {thrown})", "call void @__cxa_end_catch()",
                       f"br label %{handler}"]
        actions = [self.block(depth, label, after) for label in (fine, handler)]
        self.lines.append(f"{after}:")
        return actions[throws]

    def scope(self, depth, local):
        """Allocas that stay in memory, of so many types at times that they join the chain."""
        types = self.rng.choice([2, 2, 80])
        places = [self.alloca(f"{{ %gc, [{i % types} x i64] }}")
                  for i in range(self.rng.choice([1, 1, 12, 80]))]
        for place in places:
            self.lines += [f"call void @llvm.lifetime.start.p0(i64 -1, ptr {place})",
                           f"store %gc {self.get(local)}, ptr {place}",
                           f"call void @escape(ptr {place})"]
        inner = self.statement(depth)
        self.lines.append("call void @gc_collect()")
        for place in places:
            self.add(self.value(f"load %gc, ptr {place}"))
            self.lines.append(f"call void @llvm.lifetime.end.p0(i64 -1, ptr {place})")

        def act():
            number = self.values[local]
            inner()
            for _ in places:
                self.total = (31 * self.total + number) % MODULUS
        return act
