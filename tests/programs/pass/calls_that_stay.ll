; These look like guaranteed tail calls, but the code generator makes none of them a jump.
; RESULT: 42
; NOT: riscv64: LLVM lacks its conventions there
%nine = type [9 x i64]

define tailcc i8 @narrow(%gc %p) #0 gc "stackmap" {
  call void @gc_collect()
  %n = load i8, %gc %p
  ret i8 %n
}

define tailcc zeroext i8 @extends(%gc %p) #0 gc "stackmap" {
  %n = tail call tailcc i8 @narrow(%gc %p)
  ret i8 %n
}

define tailcc zeroext i8 @disables(%gc %p) #0 "disable-tail-calls"="true" gc "stackmap" {
  %n = tail call tailcc zeroext i8 @extends(%gc %p)
  ret i8 %n
}

define tailcc %nine @large(%gc %p) #0 gc "stackmap" {
  %n = call tailcc zeroext i8 @disables(%gc %p)
  %wide = zext i8 %n to i64
  %all = insertvalue %nine zeroinitializer, i64 %wide, 8
  ret %nine %all
}

define tailcc %nine @forwards(%gc %p) #0 gc "stackmap" {
  %all = tail call tailcc %nine @large(%gc %p)
  ret %nine %all
}

define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 21)
  %all = call tailcc %nine @forwards(%gc %p)
  %first = extractvalue %nine %all, 8
  %second = load i64, %gc %p
  %sum = add i64 %first, %second
  ret i64 %sum
}
