; Each frame here is one that a sync would refuse, had LLVM's own rewrite made it.
; RESULT: 42
; NOT: riscv64 windows16: LLVM lacks or miscompiles its conventions there
define swifttailcc void @async_callee(ptr swiftasync %context) #0 gc "stackmap" {
  call void @gc_collect()
  ret void
}

define swifttailcc i64 @async(ptr swiftasync %context, %gc %p) #0 gc "stackmap" {
  call swifttailcc void @async_callee(ptr swiftasync %context)
  %n = load i64, %gc %p
  ret i64 %n
}

define i64 @over_aligned(%gc %p) #0 gc "stackmap" {
  %aligned = alloca i8, align 64
  call void @escape(ptr %aligned)
  %first = call swifttailcc i64 @async(ptr swiftasync null, %gc %p)
  %second = load i64, %gc %p
  %sum = add i64 %first, %second
  ret i64 %sum
}

define i64 @wide_vector(%gc %p) #0 gc "stackmap" {
  %array = call %gc @gc_alloc(i64 64, i64 64)
  store %gc %p, %gc %array
  %all = load volatile <64 x %gc>, %gc %array, align 8
  call void @gc_collect()
  store volatile <64 x %gc> %all, %gc %array, align 8
  %first = load volatile %gc, %gc %array
  %n = call i64 @over_aligned(%gc %first) [ "gc-transition"() ]
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 21)
  %n = call i64 @wide_vector(%gc %p)
  ret i64 %n
}
