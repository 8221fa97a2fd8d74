; As clang returns a small struct on AArch64: in integers, here from a macro.
; RESULT: 42
; SHOWS: run
%pair = type { i64, %gc }

define internal [2 x i64] @make_pair(%gc %box, i64 %number) alwaysinline gc "stackmap" {
  %pair = alloca %pair
  store i64 %number, ptr %pair
  %second = getelementptr %pair, ptr %pair, i64 0, i32 1
  store %gc %box, ptr %second
  %words = load [2 x i64], ptr %pair
  ret [2 x i64] %words
}

define i64 @run() #0 gc "stackmap" {
  %pair = alloca %pair
  %number = call i64 @opaque(i64 2)
  %box = call %gc @box(i64 40)
  %words = call [2 x i64] @make_pair(%gc %box, i64 %number)
  store [2 x i64] %words, ptr %pair
  call void @escape(ptr %pair)
  call void @gc_collect()
  %second = getelementptr %pair, ptr %pair, i64 0, i32 1
  %moved = load %gc, ptr %second
  %first = load i64, ptr %pair
  %boxed = load i64, %gc %moved
  %sum = add i64 %first, %boxed
  ret i64 %sum
}
