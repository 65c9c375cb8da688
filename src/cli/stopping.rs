//! What happens on a panic, and on Ctrl-C.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::view;

/// Ends the process where it stands. Every promise holds for `kill -9`, which is more than can be
/// said of code that goes on after a fault of its own.
pub fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        if !crate::formats::is_guarding_against_panics() {
            view::print_error(&format!("Syncform has a bug, and stops here. No data is harmed. It {panic}\n"));
            std::process::exit(101);
        }
    }));
}

/// From now on the first Ctrl-C or SIGTERM cancels the token, and the second ends the process.
pub fn catch_interrupts() -> CancellationToken {
    let cancel = CancellationToken::new();
    let (Ok(mut interrupts), Ok(mut terminations)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return cancel;
    };
    let token = cancel.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(130);
            }
            view::print_error("\nStopping. Interrupt again to leave at once.\n");
            token.cancel();
        }
    });
    cancel
}
