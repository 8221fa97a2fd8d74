; Each callee's stack object stops holding a pointer, and then outlives the callee's inlined body.
; RESULT: 42
@seen = global i64 0
@one = global i64 1
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

; The word is an address inside the box, which the collector would not accept. LLVM keeps its store,
; as it cannot tell how much is copied.
define internal void @leave_no_pointer(ptr %object) alwaysinline gc "stackmap" {
  %word = getelementptr i64, ptr %object, i64 1
  %box = load %gc, ptr %word
  %start = ptrtoint %gc %box to i64
  %inside = add i64 %start, 8
  store i64 0, ptr %object
  store i64 %inside, ptr %word
  %bytes = load i64, ptr @one
  call void @llvm.memcpy.p0.p0.i64(ptr @seen, ptr %word, i64 %bytes, i1 false)
  ret void
}

define internal void @fill(ptr %object) alwaysinline gc "stackmap" {
  %box = call %gc @box(i64 0)
  %word = getelementptr i64, ptr %object, i64 1
  store i64 1, ptr %object
  store %gc %box, ptr %word
  ret void
}

define internal void @never_ends_it() gc "stackmap" {
  %object = alloca [2 x i64], !stackmap.object !{}
  call void @llvm.lifetime.start.p0(i64 16, ptr %object)
  call void @fill(ptr %object)
  call void @gc_collect()
  call void @leave_no_pointer(ptr %object)
  ret void
}

define internal void @unwinds() gc "stackmap" personality ptr @__gxx_personality_v0 {
  %object = alloca [2 x i64], !stackmap.object !{}
  call void @fill(ptr %object)
  invoke void @collect_and_throw(i64 0) to label %fine unwind label %clean_up
fine:
  ret void
clean_up:
  %pad = landingpad { ptr, i32 } cleanup
  call void @leave_no_pointer(ptr %object)
  resume { ptr, i32 } %pad
}

define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %box = call %gc @box(i64 42)
  call void @never_ends_it()
  invoke void @unwinds() to label %fine unwind label %caught
fine:
  ret i64 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %pad, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  call void @gc_collect()
  %number = load i64, %gc %box
  ret i64 %number
}
