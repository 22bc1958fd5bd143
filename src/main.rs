/// It reuses large blocks and backs them with huge pages. With the system's, page faults take most of the
/// time of receiving a large array.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // While GPUs are listed, Mesa looks for a display, and prints an error on any server that lacks this variable.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent") };
    }
    plenum::cli::main()
}
