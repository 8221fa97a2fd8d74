; LLVM moves each load above its test: of a global union, and of a local before its lifetime.
; RESULT: 42
; SHOWS: run
@union = global { i64, %gc } zeroinitializer
@no = global i1 false
@also_no = global i1 false
@yes = global i1 true
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define i64 @half_if_null(%gc %box) #0 gc "stackmap" {
  %is_null = icmp eq %gc %box, null
  %result = select i1 %is_null, i64 21, i64 1
  ret i64 %result
}

define i64 @from_global(i1 %wanted) #0 gc "stackmap" {
entry:
  %tag = load i64, ptr @union
  %is_object = icmp eq i64 %tag, 1
  br i1 %is_object, label %object, label %join
object:
  %payload = load %gc, ptr getelementptr (i64, ptr @union, i64 1)
  br label %join
join:
  %box = phi %gc [ %payload, %object ], [ null, %entry ]
  call void @gc_collect()
  br i1 %wanted, label %use, label %none
use:
  %result = call i64 @half_if_null(%gc %box)
  ret i64 %result
none:
  ret i64 0
}

define void @dirty_the_stack() noinline {
  %junk = alloca [256 x i8]
  call void @llvm.memset.p0.i64(ptr %junk, i8 7, i64 256, i1 true)
  ret void
}

define i64 @from_local() #0 gc "stackmap" {
entry:
  %local = alloca %gc
  %is_needed = load i1, ptr @no
  br i1 %is_needed, label %make, label %test
make:
  call void @llvm.lifetime.start.p0(i64 8, ptr %local)
  call void @escape(ptr %local)
  br label %test
test:
  call i64 @opaque(i64 0) "gc-leaf-function"
  %was_made = load i1, ptr @also_no
  br i1 %was_made, label %read, label %join
read:
  %found = load %gc, ptr %local
  br label %join
join:
  %box = phi %gc [ %found, %read ], [ null, %test ]
  call void @llvm.lifetime.end.p0(i64 8, ptr %local)
  call void @gc_collect()
  %wanted = load i1, ptr @yes
  br i1 %wanted, label %use, label %none
use:
  %result = call i64 @half_if_null(%gc %box)
  ret i64 %result
none:
  ret i64 0
}

define i64 @run() #0 gc "stackmap" {
  store i64 12345, ptr getelementptr (i64, ptr @union, i64 1)
  %wanted = load i1, ptr @yes
  %first = call i64 @from_global(i1 %wanted)
  call void @dirty_the_stack()
  %second = call i64 @from_local()
  %sum = add i64 %first, %second
  ret i64 %sum
}
