// Sets every layer of an array's `Ghosts` at once: the twin of `fill_ghosts` in src/backend/portable/cpu.rs.
// The words are the array's origin, the number of images and the threads for each. From the second row on, each
// image takes two: (to, from, scale, offset) and (axis).

fn kernel(call: u32, thread: u32) {
    let header = calls[call].words[0];
    let own = thread / header.z;
    let axis = calls[call].words[2u + 2u * own].x;
    let across = vec3(0u, 1u, 2u) == vec3(axis);
    let size = select(calls[call].size, vec3(1u), across);
    let number = thread % header.z;
    let place = vec3(number % size.x, number / size.x % size.y, number / (size.x * size.y));
    if place.z >= size.z {
        return;
    }
    let ghost = select(calls[call].low + vec3<i32>(place), vec3(i32(calls[call].words[1u + 2u * own].x)), across);

    // An image may show one that comes before it, so follow them back to a value that none of them sets.
    var source = ghost;
    var scale = 1.0;
    var value = 0.0;
    for (var left = header.y; left > 0u; left--) {
        let image = calls[call].words[2u * left - 1u];
        let along = vec3(0u, 1u, 2u) == vec3(calls[call].words[2u * left].x);
        if any(along & (source == vec3(i32(image.x)))) {
            value += scale * bitcast<f32>(image.w);
            scale *= bitcast<f32>(image.z);
            source = select(source, vec3(i32(image.y)), along);
        }
    }
    if scale != 0.0 {
        value += scale * memory[i32(header.x) + dot(source, calls[call].strides)];
    }
    memory[i32(header.x) + dot(ghost, calls[call].strides)] = value;
}
