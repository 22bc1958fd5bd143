// Merges the workgroups' shares of a call's totals. Each workgroup here takes one total.

var<workgroup> shared_values: array<f32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    var value = 0.0;
    for (var group = lane; group < call.groups; group += WORKGROUP) {
        value = merged(id.x, value, shares[id.x * call.groups + group]);
    }
    shared_values[lane] = value;
    for (var half = WORKGROUP / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if lane < half {
            shared_values[lane] = merged(id.x, shared_values[lane], shared_values[lane + half]);
        }
    }
    if lane == 0u {
        results[call.result + id.x] = shared_values[0];
    }
}
