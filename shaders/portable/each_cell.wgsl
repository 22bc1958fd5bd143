// Runs `kernel` at each cell of the window, and merges what the cells of a workgroup gathered, 16 by 16.

var<private> gathered: array<f32, TOTALS>;
var<workgroup> shared_totals: array<f32, TOTALS * WORKGROUP>;

fn merge_sixteen(total: u32, first: u32, stride: u32) -> f32 {
    var value = 0.0;
    for (var n = 0u; n < 16u; n++) {
        value = merged(total, value, shared_totals[total * WORKGROUP + first + n * stride]);
    }
    return value;
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) count: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
) {
    let group = id.y * count.x + id.x;
    let thread = group * WORKGROUP + lane;
    if thread < call.cells {
        let index = index_of(thread);
        kernel(index, dot(index, call.strides));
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
    if lane < TOTALS && group < call.groups {
        shares[lane * call.groups + group] = merge_sixteen(lane, 0u, 1u);
    }
}
