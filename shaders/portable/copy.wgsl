// Copies a window of an array into the results, for the host to read.

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) count: vec3<u32>) {
    let thread = id.y * count.x * WORKGROUP + id.x;
    if thread < call.cells {
        results[call.result + thread] = memory[i32(call.words[0][0]) + dot(index_of(thread), call.strides)];
    }
}
