// total = own total + the sum of as many terms as the choice says, each times its number.
#write total vec4<real>
#read a vec4<f32>
#read b vec4<f32>
#read c vec4<f32>
#read d vec4<f32>
#read e vec4<f32>
#read f vec4<f32>

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    // A plane is one flat run of values, ghosts and all.
    let p = Place(0u, call.first_plane + id.y, 0u, 4u * (call.first + id.x));
    if call.first + id.x >= call.threads {
        return;
    }
    let low = call.numbers[0];
    let high = call.numbers[1];
    var sum = vec4<real>();
    if low.x != 0.0 { sum = low.x * total(p, 0u); }
    if call.choice > 0u { sum += low.y * vec4<real>(a(p, 0u)); }
    if call.choice > 1u { sum += low.z * vec4<real>(b(p, 0u)); }
    if call.choice > 2u { sum += low.w * vec4<real>(c(p, 0u)); }
    if call.choice > 3u { sum += high.x * vec4<real>(d(p, 0u)); }
    if call.choice > 4u { sum += high.y * vec4<real>(e(p, 0u)); }
    if call.choice > 5u { sum += high.z * vec4<real>(f(p, 0u)); }
    total_values[total_index(p, 0u)] = sum;
}
