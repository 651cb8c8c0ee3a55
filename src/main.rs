/// The stages free and take volumes of tens of megabytes all the time. This allocator reuses their pages, where the
/// system's would hand them back and fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Mesa's layer that sorts the adapters looks for a Wayland display, and complains on standard error where this is not
    // set. The adapter is chosen here anyway.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[allow(unsafe_code)]
        // SAFETY: no other thread has been started.
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1")
        };
    }
    calvaria::cli::main()
}
