// Copies a window of an array into the results, for the host to read.

fn kernel(call: u32, thread: u32) {
    let position = i32(calls[call].words[0].x) + dot(index_of(call, thread), calls[call].strides);
    results[calls[call].result + thread] = memory[position];
}
