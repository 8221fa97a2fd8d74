; Attributes say that no call changes the source of two copies, between which the object moves.
; RESULT: 42
declare void @llvm.memcpy.p1.p1.i64(%gc, %gc, i64, i1)

define %gc @twice(%gc noalias readonly %from, %gc %first) #0 gc "stackmap" {
  call void @llvm.memcpy.p1.p1.i64(%gc align 8 %first, %gc align 8 %from, i64 8, i1 false)
  %second = call noalias %gc @gc_alloc(i64 1, i64 1) memory(inaccessiblemem: readwrite)
  call void @llvm.memcpy.p1.p1.i64(%gc align 8 %second, %gc align 8 %from, i64 8, i1 false)
  ret %gc %second
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  %cell = call %gc @gc_alloc(i64 1, i64 1)
  store %gc %box, %gc %cell
  %first = call %gc @gc_alloc(i64 1, i64 1)
  %second = call %gc @twice(%gc %cell, %gc %first)
  %before = load i64, %gc %second, !invariant.load !{}
  call void @gc_collect()
  %after = load i64, %gc %second, !invariant.load !{}
  %plain = inttoptr i64 %after to ptr
  %n = load i64, ptr %plain
  call i64 @opaque(i64 %before)
  ret i64 %n
}
