; The optimiser makes an atomic memcpy of the loop. The written one may collect halfway.
; RESULT: 42
declare void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(%gc, %gc, i64, i32)

define void @__llvm_memcpy_element_unordered_atomic_safepoint_8(%gc %to, i64 %to.offset, %gc %from, i64 %from.offset, i64 %size) #0 gc "stackmap" {
  call void @gc_collect()
  %target = getelementptr i8, %gc %to, i64 %to.offset
  %source = getelementptr i8, %gc %from, i64 %from.offset
  %word = load i64, %gc %source
  store i64 %word, %gc %target
  ret void
}

define void @copy(%gc noalias %to, %gc noalias %from, i64 %count) #0 gc "stackmap" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr inbounds i64, %gc %from, i64 %i
  %target = getelementptr inbounds i64, %gc %to, i64 %i
  %word = load atomic i64, %gc %source unordered, align 8
  store atomic i64 %word, %gc %target unordered, align 8
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i64 @run() #0 gc "stackmap" {
  %a = call %gc @box(i64 35)
  %b = call %gc @box(i64 0)
  %count = call i64 @opaque(i64 8)
  call void @copy(%gc %b, %gc %a, i64 %count)
  %last = getelementptr i64, %gc %b, i64 7
  %third = getelementptr i64, %gc %a, i64 2
  call void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(%gc align 8 %third, %gc align 8 %last, i64 8, i32 8)
  %n = load i64, %gc %third
  ret i64 %n
}
