// The inner product of each row of two fields, by a tree in one workgroup. The host adds up the planes.
// The choice is where this pair's sums start.
#write sums real
#read a vec4<real>
#read b vec4<real>

var<workgroup> shared_sums: array<real, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let component = call.first / WORKGROUP + group.x;
    let y = call.first_plane + group.y;
    var sum = vec4<real>();
    for (var at = 4u * lane; at < call.grid.stride; at += 4u * WORKGROUP) {
        sum += a(Place(0u, y, 0u, at), component) * b(Place(0u, y, 0u, at), component);
    }
    shared_sums[lane] = (sum.x + sum.y) + (sum.z + sum.w);
    for (var half = WORKGROUP / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if lane < half {
            shared_sums[lane] += shared_sums[lane + half];
        }
    }
    if lane == 0u {
        sums_values[call.choice + 4u * y + component] = shared_sums[0];
    }
}
