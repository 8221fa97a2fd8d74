; Locals in memory: one that can be promoted, one that a callee fills, and one in a later block.
; RESULT: 321
; SHOWS: run root
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)

define void @fill(ptr %slot, i64 %n) #0 gc "stackmap" {
  call void @gc_collect()
  %old = load %gc, ptr %slot
  %was_null = icmp eq %gc %old, null
  %number = select i1 %was_null, i64 %n, i64 0
  %new = call %gc @box(i64 %number)
  store %gc %new, ptr %slot
  call void @gc_collect()
  ret void
}

; Leaves rubbish where the next frame will be.
define void @soil() #0 {
  %memory = alloca [512 x i8]
  call void @llvm.memset.p0.i64(ptr %memory, i8 85, i64 512, i1 true)
  call void @escape(ptr %memory)
  ret void
}

define i64 @hold() #0 gc "stackmap" {
  %plain = alloca %gc
  %record = alloca { i64, [3 x { i8, %gc }] }
  %written_late = alloca %gc
  call void @gc_collect()
  %own = call %gc @box(i64 1)
  store %gc %own, ptr %plain
  store %gc %own, ptr %written_late
  call void @escape(ptr %written_late)
  call void @llvm.lifetime.start.p0(i64 56, ptr %record)
  %slot = getelementptr { i64, [3 x { i8, %gc }] }, ptr %record, i64 0, i32 1, i64 2, i32 1
  call void @fill(ptr %slot, i64 20)
  br label %later
later:
  %late = alloca %gc, i64 2
  call void @fill(ptr %late, i64 300)
  %a = load %gc, ptr %plain
  %b = load %gc, ptr %slot
  %c = load %gc, ptr %late
  call void @llvm.lifetime.end.p0(i64 56, ptr %record)
  %x = load i64, %gc %a
  %y = load i64, %gc %b
  %z = load i64, %gc %c
  %xy = add i64 %x, %y
  %sum = add i64 %xy, %z
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" {
  call void @soil()
  %r = call i64 @hold()
  ret i64 %r
}
