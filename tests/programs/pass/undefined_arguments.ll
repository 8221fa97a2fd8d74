; LLVM would fill one undefined pointer from its neighbour, and leave the other as a register was.
; RESULT: 42
; SHOWS: run
%result = type { i8, %gc }

define void @fail(ptr %out) #0 gc "stackmap" {
  store %result { i8 1, %gc undef }, ptr %out
  ret void
}

define i64 @or_else(i1 %is_some, %gc %payload, i64 %otherwise) #0 gc "stackmap" {
  call void @gc_collect()
  br i1 %is_some, label %some, label %none
some:
  %number = load i64, %gc %payload
  ret i64 %number
none:
  ret i64 %otherwise
}

define i64 @jump(i64 %a, i64 %b) #0 gc "stackmap" {
  %sum = add i64 %a, %b
  %result = call i64 @or_else(i1 false, %gc undef, i64 %sum)
  ret i64 %result
}

define i64 @run() #0 gc "stackmap" {
  %local = alloca %result
  call void @fail(ptr %local)
  call void @gc_collect()
  %tag = load i8, ptr %local
  %one = zext i8 %tag to i64
  %many = call i64 @jump(i64 %one, i64 4663)
  %result = sub i64 %many, 4622
  ret i64 %result
}
