; The local's life starts on one path only, and a call follows where the paths meet.
; RESULT: 42
; SHOWS: run
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)

define void @soil_stack(i64 %rubbish) #0 {
  %words = alloca [32 x i64]
  %half = insertelement <32 x i64> poison, i64 %rubbish, i32 0
  %all = shufflevector <32 x i64> %half, <32 x i64> poison, <32 x i32> zeroinitializer
  store volatile <32 x i64> %all, ptr %words, align 8
  ret void
}

define i64 @perhaps(i1 %has_local, i64 %n) #0 gc "stackmap" {
entry:
  %local = alloca %gc
  br i1 %has_local, label %start, label %meet
start:
  call void @llvm.lifetime.start.p0(i64 8, ptr %local)
  %box = call %gc @box(i64 %n)
  store %gc %box, ptr %local
  call void @escape(ptr %local)
  br label %meet
meet:
  call void @gc_collect() noduplicate
  br i1 %has_local, label %use, label %done
use:
  %again = load %gc, ptr %local
  %v = load i64, %gc %again
  call void @llvm.lifetime.end.p0(i64 8, ptr %local)
  ret i64 %v
done:
  ret i64 0
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 0)
  %address = ptrtoint %gc %box to i64
  %rubbish = add i64 %address, 16
  call void @soil_stack(i64 %rubbish)
  %zero = call i64 @perhaps(i1 false, i64 1)
  %n = call i64 @perhaps(i1 true, i64 42)
  %sum = add i64 %zero, %n
  ret i64 %sum
}
