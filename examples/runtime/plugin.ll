; The plug-in that the runtime's JIT compiles: the sum of a list. It throws the list at a 0.

%gc = type ptr addrspace(1)
%cell = type { %gc, i64 }

declare %gc @rt_alloc(i64, i64)
declare void @rt_yield()
declare void @rt_throw(%gc)

define i64 @plugin_weigh(%gc %list) gc "stackmap" {
entry:
  ; The task is parked with this frame on its stack, which delays the plug-in's removal.
  call void @rt_yield()
  br label %loop
loop:
  %at = phi %gc [ %list, %entry ], [ %rest, %good ]
  %so_far = phi i64 [ 0, %entry ], [ %total, %good ]
  %garbage = call %gc @rt_alloc(i64 0, i64 4)
  %field = getelementptr %cell, %gc %at, i64 0, i32 1
  %number = load i64, %gc %field
  %is_bad = icmp eq i64 %number, 0
  br i1 %is_bad, label %bad, label %good
bad:
  call void @rt_throw(%gc %list)
  unreachable
good:
  %total = add i64 %so_far, %number
  %rest = load %gc, %gc %at
  %more = icmp ne %gc %rest, null
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}
