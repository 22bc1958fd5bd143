// What every portable kernel is given. `Stream::dispatch` in src/backend/portable/gpu.rs writes it, and defines
// WORKGROUP, WORDS and TOTALS before this. A `kernel` written by src/backend/portable/trace.rs follows.

struct Call {
    // The window: its first cell, and its size.
    low: vec3<i32>,
    cells: u32,
    size: vec3<u32>,
    // Where in `results` this call's totals or copied values start.
    result: u32,
    strides: vec3<i32>,
    groups: u32,
    words: array<vec4<u32>, WORDS / 4u>,
}

@group(0) @binding(0) var<uniform> call: Call;
@group(0) @binding(1) var<storage, read_write> memory: array<f32>;
// Each workgroup's share of each total.
@group(0) @binding(2) var<storage, read_write> shares: array<f32>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;

fn index_of(thread: u32) -> vec3<i32> {
    let line = thread / call.size.x;
    return call.low + vec3<i32>(vec3(thread % call.size.x, line % call.size.y, line / call.size.y));
}

// Total 0 is the peak, and the rest are sums.
fn merged(total: u32, a: f32, b: f32) -> f32 {
    return select(a + b, max(a, b), total == 0u);
}
