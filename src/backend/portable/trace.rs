//! Writes a kernel out as WGSL, by running it on symbols.
//!
//! Each operation appends a line to a tape. Addresses and numbers go to the call's words and not into the text,
//! so one shader serves every grid and array, and the tape's hash finds it again.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Array, Cell, Kernel, Number};

/// Stands in for infinity, which WGSL has no constant for.
const HUGE: f64 = 1e30;

#[derive(Default)]
pub struct Tape {
    /// In a line, `$n` is the result of the line that argument `n` names, `@n` that word of the call, and `#n`
    /// the argument itself.
    lines: Vec<(&'static str, [u32; 3])>,
    pub words: Vec<u32>,
    pub hash: u64,
    /// The numbers of the arrays that it touches.
    pub read: Vec<usize>,
    pub written: Vec<usize>,
}

impl Tape {
    pub fn of(kernel: impl Kernel) -> Self {
        let (lines, words, read) = (Vec::with_capacity(256), Vec::with_capacity(64), Vec::with_capacity(64));
        let tape = RefCell::new(Self { lines, words, read, ..Self::default() });
        kernel.at(&mut Recorder(&tape));
        tape.into_inner()
    }

    /// For a kernel that is written in WGSL, which `hash` then names.
    pub fn bare(hash: u64, words: Vec<u32>, read: &[Array], written: &[Array]) -> Self {
        let [read, written] = [read, written].map(|arrays| arrays.iter().map(|array| array.number).collect());
        Self { lines: Vec::new(), words, hash, read, written }
    }

    /// The body of `kernel` in `shaders/portable/call.wgsl`.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (number, &(line, arguments)) in self.lines.iter().enumerate() {
            let mut line = line.to_owned();
            for (n, argument) in arguments.into_iter().enumerate() {
                line = line
                    .replace(&format!("${n}"), &format!("v{argument}"))
                    .replace(
                        &format!("@{n}"),
                        &format!("calls[call].words[{}][{}]", argument / 4, argument % 4),
                    )
                    .replace(&format!("#{n}"), &format!("{argument}u"));
            }
            let _ = if line.ends_with(';') {
                writeln!(text, "{line}")
            } else {
                writeln!(text, "let v{number} = {line};")
            };
        }
        text
    }
}

#[derive(Clone, Copy)]
struct Recorder<'a>(&'a RefCell<Tape>);

/// The result of one line: a number or a mask.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    recorder: Recorder<'a>,
    line: u32,
}

impl<'a> Recorder<'a> {
    fn line(self, line: &'static str, arguments @ [a, b, c]: [u32; 3]) -> Symbol<'a> {
        let mut tape = self.0.borrow_mut();
        // The address of a literal stands for its text.
        let key =
            [line.as_ptr() as u64, u64::from(a) << 32 | u64::from(b), u64::from(c) << 32 | line.len() as u64];
        tape.hash = xxh3_64_with_seed(bytemuck::bytes_of(&key), tape.hash);
        tape.lines.push((line, arguments));
        Symbol { recorder: self, line: tape.lines.len() as u32 - 1 }
    }

    fn word(self, word: u32) -> u32 {
        let words = &mut self.0.borrow_mut().words;
        words.push(word);
        words.len() as u32 - 1
    }

    /// Where an array on any grid holds the value at an index.
    fn address(self, array: Array, index: Symbol) -> Symbol<'a> {
        self.0.borrow_mut().read.push(array.number);
        let [origin, pitch, plane] = [array.origin, array.extent.strides[1], array.extent.strides[2]]
            .map(|word| self.word(word as u32));
        let strides = self.line("vec3(1, i32(@0), i32(@1))", [pitch, plane, 0]);
        self.line("i32(@0) + dot($1, $2)", [origin, index.line, strides.line])
    }

    fn load(self, address: Symbol, offset: isize) -> Symbol<'a> {
        self.line("memory[$0 + bitcast<i32>(@1)]", [address.line, self.word(offset as u32), 0])
    }
}

impl<'a> Cell for Recorder<'a> {
    type N = Symbol<'a>;

    fn number(&self, value: f32) -> Symbol<'a> {
        self.line("bitcast<f32>(@0)", [self.word(value.to_bits()), 0, 0])
    }

    fn index(&self, axis: usize) -> Symbol<'a> {
        self.line("f32(index[#0])", [axis as u32, 0, 0])
    }

    fn get(&self, array: Array) -> Symbol<'a> {
        self.0.borrow_mut().read.push(array.number);
        self.line("memory[offset + i32(@0)]", [self.word(array.origin as u32), 0, 0])
    }

    fn set(&mut self, array: Array, value: Symbol) {
        self.0.borrow_mut().written.push(array.number);
        self.line("memory[offset + i32(@0)] = $1;", [self.word(array.origin as u32), value.line, 0]);
    }

    fn finer(&self, array: Array) -> [Symbol<'a>; 2] {
        let address = self.address(array, self.line("2 * index", [0; 3]));
        [0, 1].map(|offset| self.load(address, offset))
    }

    fn coarser(&self, array: Array) -> Symbol<'a> {
        self.load(self.address(array, self.line("index >> vec3(1u)", [0; 3])), 0)
    }

    fn corners(&self, array: Array, index: [Symbol; 3]) -> [Symbol<'a>; 8] {
        let index = self.line("vec3<i32>(vec3($0, $1, $2))", index.map(|symbol| symbol.line));
        let size =
            self.line("vec3<i32>(vec3(@0, @1, @2))", array.extent.size.map(|size| self.word(size as u32)));
        let address = self.address(array, self.line("clamp($0, vec3(-2), $1)", [index.line, size.line, 0]));
        [0, 1, 2, 3, 4, 5, 6, 7].map(|n| self.load(address, array.extent.offset([n & 1, n >> 1 & 1, n >> 2])))
    }

    fn add(&mut self, sum: usize, term: Symbol) {
        self.line("gathered[#0 + 1u] += $1;", [sum as u32, term.line, 0]);
    }

    fn raise(&mut self, value: Symbol) {
        self.line("gathered[0] = max(gathered[0], $0);", [value.line, 0, 0]);
    }
}

impl Symbol<'_> {
    fn with(self, line: &'static str, other: Self) -> Self {
        self.recorder.line(line, [self.line, other.line, 0])
    }
}

macro_rules! binary {
    ($($operation:ident $method:ident $line:literal),*) => {$(
        impl $operation for Symbol<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with($line, other)
            }
        }

        impl $operation<f64> for Symbol<'_> {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.with($line, self.constant(other))
            }
        }
    )*};
}
binary!(Add add "$0 + $1", Sub sub "$0 - $1", Mul mul "$0 * $1", Div div "$0 / $1");
binary!(BitAnd bitand "$0 & $1", BitOr bitor "$0 | $1");

impl Neg for Symbol<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with("-$0", self)
    }
}

impl Not for Symbol<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.with("!$0", self)
    }
}

impl Number for Symbol<'_> {
    type Mask = Self;

    fn constant(self, value: f64) -> Self {
        self.recorder.line("bitcast<f32>(#0)", [(value.clamp(-HUGE, HUGE) as f32).to_bits(), 0, 0])
    }

    fn min(self, other: Self) -> Self {
        self.with("min($0, $1)", other)
    }

    fn max(self, other: Self) -> Self {
        self.with("max($0, $1)", other)
    }

    fn abs(self) -> Self {
        self.with("abs($0)", self)
    }

    fn sqrt(self) -> Self {
        self.with("sqrt($0)", self)
    }

    fn floor(self) -> Self {
        self.with("floor($0)", self)
    }

    fn less(self, other: Self) -> Self {
        self.with("$0 < $1", other)
    }

    fn bit(self, bit: usize) -> Self {
        self.recorder.line("(u32($0) & #1) != 0u", [self.line, 1 << bit, 0])
    }

    fn select(mask: Self, yes: Self, no: Self) -> Self {
        mask.recorder.line("select($0, $1, $2)", [no.line, yes.line, mask.line])
    }
}
