; What the runtime's tasks run. Each goes deep, with a cell in every frame, and works there.

%gc = type ptr addrspace(1)
%cell = type { %gc, i64 }

@rt_stop_wanted = external global i32
@rt_latest_list = internal global %gc null
@rt_plugin = external global ptr

declare %gc @rt_alloc(i64, i64)
declare void @rt_yield()
declare void @rt_sleep(i64)
declare void @rt_poll()
declare i64 @rt_weigh_pair(%gc, ptr)
declare void @rt_store(%gc, i64, %gc) "gc-leaf-function"
declare %gc @rt_catch() "gc-leaf-function"
declare i32 @__gxx_personality_v0(...)

; The pass inlines this at function entries and in loops.
define internal void @gc.safepoint_poll() {
  %wanted = load atomic i32, ptr @rt_stop_wanted monotonic, align 4
  %go_on = icmp eq i32 %wanted, 0
  br i1 %go_on, label %done, label %stop
stop:
  call void @rt_poll()
  br label %done
done:
  ret void
}

define internal %gc @cons(i64 %number, %gc %rest) gc "stackmap" {
  %new = call %gc @rt_alloc(i64 1, i64 2)
  store %gc %rest, %gc %new
  %field = getelementptr %cell, %gc %new, i64 0, i32 1
  store i64 %number, %gc %field
  ret %gc %new
}

define internal i64 @number_of(%gc %cell) gc "stackmap" {
  %field = getelementptr %cell, %gc %cell, i64 0, i32 1
  %number = load i64, %gc %field
  ret i64 %number
}

; The numbers from 40 down to 1. To make the plug-in throw, the list ends with a 0.
define internal %gc @make_list(i1 %is_bad) gc "stackmap" {
entry:
  %first = select i1 %is_bad, i64 0, i64 1
  br label %loop
loop:
  %number = phi i64 [ %first, %entry ], [ %next, %loop ]
  %rest = phi %gc [ null, %entry ], [ %list, %loop ]
  %list = call %gc @cons(i64 %number, %gc %rest)
  %next = add i64 %number, 1
  %more = icmp ule i64 %next, 40
  br i1 %more, label %loop, label %done
done:
  ret %gc %list
}

; No poll comes between the load and the call. So once the runtime has changed `rt_plugin`, a
; stop finds every user of the old one on some stack.
define i64 @weigh(%gc %list) noinline gc "stackmap" {
  call void @rt_yield()
  %plugin = load atomic ptr, ptr @rt_plugin acquire, align 8
  %weight = call i64 %plugin(%gc %list)
  ret i64 %weight
}

; `holder` is soon old, and is then all that keeps a young list alive during the sleep.
define internal i64 @round(%gc %holder, i64 %number) noinline gc "stackmap"
    personality ptr @__gxx_personality_v0 {
  %eighth = urem i64 %number, 8
  %is_bad = icmp eq i64 %eighth, 0
  %made = call %gc @make_list(i1 %is_bad)
  call void @rt_store(%gc %holder, i64 0, %gc %made)
  call void @rt_sleep(i64 %eighth)
  %list = load %gc, %gc %holder
  store atomic %gc %list, ptr @rt_latest_list release, align 8
  %weight = invoke i64 @rt_weigh_pair(%gc %list, ptr @weigh) to label %done unwind label %caught
done:
  ret i64 %weight
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %thrown = call %gc @rt_catch()
  %head = call i64 @number_of(%gc %thrown)
  ; The latest list may be any task's, and they all start alike.
  %latest = load atomic %gc, ptr @rt_latest_list acquire, align 8
  %its_head = call i64 @number_of(%gc %latest)
  %both = and i64 %head, %its_head
  ret i64 %both
}

define internal i64 @work(i64 %rounds) noinline gc "stackmap" {
entry:
  %holder = call %gc @cons(i64 0, %gc null)
  br label %loop
loop:
  %number = phi i64 [ 1, %entry ], [ %next, %loop ]
  %so_far = phi i64 [ 0, %entry ], [ %total, %loop ]
  %result = call i64 @round(%gc %holder, i64 %number)
  %total = add i64 %so_far, %result
  %next = add i64 %number, 1
  %more = icmp ule i64 %next, %rounds
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define i64 @task_main(i64 %depth, i64 %rounds) gc "stackmap" {
  %is_deep = icmp eq i64 %depth, 0
  br i1 %is_deep, label %bottom, label %deeper
bottom:
  %worked = call i64 @work(i64 %rounds)
  ret i64 %worked
deeper:
  %own = call %gc @cons(i64 %depth, %gc null)
  %less = sub i64 %depth, 1
  %below = call i64 @task_main(i64 %less, i64 %rounds)
  %number = call i64 @number_of(%gc %own)
  %total = add i64 %below, %number
  ret i64 %total
}

; It never allocates or blocks while it waits, so only its loop's poll lets a collection start.
define i64 @wait_for_collections(ptr %count, i64 %wanted) gc "stackmap" {
entry:
  %kept = call %gc @cons(i64 %wanted, %gc null)
  br label %loop
loop:
  %so_far = load atomic i64, ptr %count monotonic, align 8
  %more = icmp ult i64 %so_far, %wanted
  br i1 %more, label %loop, label %done
done:
  %number = call i64 @number_of(%gc %kept)
  ret i64 %number
}
