/// The stages free and take volumes of tens of megabytes all the time. This allocator reuses their pages, where the
/// system's would hand them back and fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Mesa's drivers look for a Wayland display as they load, and complain on standard error where this is not set.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[allow(unsafe_code)]
        // SAFETY: no other thread has been started.
        unsafe {
            std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent")
        };
    }
    calvaria::cli::main()
}
