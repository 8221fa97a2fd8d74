; Holds `cell` in each of `depth` frames, calls `bottom`, and returns where the cell then is.
define ptr addrspace(1) @hold(ptr addrspace(1) %cell, i64 %depth, ptr %bottom)
    noinline uwtable gc "statepoint-example" {
  %is_last = icmp eq i64 %depth, 1
  br i1 %is_last, label %last, label %deeper
last:
  call void %bottom()
  ret ptr addrspace(1) %cell
deeper:
  %less = sub i64 %depth, 1
  %theirs = call ptr addrspace(1) @hold(ptr addrspace(1) %cell, i64 %less, ptr %bottom)
  %agree = icmp eq ptr addrspace(1) %theirs, %cell
  %result = select i1 %agree, ptr addrspace(1) %cell, ptr addrspace(1) null
  ret ptr addrspace(1) %result
}
