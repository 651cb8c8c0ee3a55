// No console opens behind the window. See `packaging/windows/console.c` for the commands.
#![windows_subsystem = "windows"]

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
    #[cfg(windows)]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointer, and does nothing where the parent has no console.
    unsafe {
        use windows_sys::Win32::System::Console::{ATTACH_PARENT_PROCESS, AttachConsole};
        AttachConsole(ATTACH_PARENT_PROCESS)
    };
    calvaria::cli::main()
}
