// What every portable kernel is given. `Stream::enqueue` in src/backend/portable/gpu.rs writes it, and defines
// WORKGROUP, WORDS, CALLS and TOTALS before this. A dispatch runs several calls of one kernel, one for each z.

struct Call {
    // The window: its first cell, and its size.
    low: vec3<i32>,
    threads: u32,
    size: vec3<u32>,
    // Where in `results` this call's totals or copied values start.
    result: u32,
    strides: vec3<i32>,
    // The workgroups that share out the threads. The dispatch may have more, for its other calls.
    groups: u32,
    words: array<vec4<u32>, WORDS / 4u>,
}

@group(0) @binding(0) var<uniform> calls: array<Call, CALLS>;
@group(0) @binding(1) var<storage, read_write> memory: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

// Total 0 is the peak, and the rest are sums.
var<private> gathered: array<f32, TOTALS>;
var<workgroup> shared_totals: array<f32, TOTALS * WORKGROUP>;

fn index_of(call: u32, thread: u32) -> vec3<i32> {
    let size = calls[call].size;
    let line = thread / size.x;
    return calls[call].low + vec3<i32>(vec3(thread % size.x, line % size.y, line / size.y));
}

fn merge_sixteen(total: u32, first: u32, stride: u32) -> f32 {
    var value = 0.0;
    for (var n = 0u; n < 16u; n++) {
        let other = shared_totals[total * WORKGROUP + first + n * stride];
        value = select(value + other, max(value, other), total == 0u);
    }
    return value;
}

// Runs `kernel` for each thread, and merges what a workgroup gathered, 16 by 16. The host merges the workgroups.
@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let call = id.z;
    let groups = calls[call].groups;
    if id.x >= groups {
        return;
    }
    for (var thread = id.x * WORKGROUP + lane; thread < calls[call].threads; thread += groups * WORKGROUP) {
        kernel(call, thread);
    }
    if TOTALS == 1u {
        return;
    }
    for (var total = 0u; total < TOTALS; total++) {
        shared_totals[total * WORKGROUP + lane] = gathered[total];
    }
    workgroupBarrier();
    if lane < 16u * TOTALS {
        shared_totals[lane / 16u * WORKGROUP + lane % 16u] = merge_sixteen(lane / 16u, lane % 16u, 16u);
    }
    workgroupBarrier();
    if lane < TOTALS {
        results[calls[call].result + id.x * TOTALS + lane] = merge_sixteen(lane, 0u, 1u);
    }
}
