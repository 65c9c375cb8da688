//! The transaction of a target that cannot take rows back: they are sent first, and their checkpoint follows.

use async_trait::async_trait;

use crate::stores::checkpoints::{Checkpoints, Target};
use crate::stores::{Begun, Claim, Fault, Parcel, Refusal, Transaction, Unit, Writer};

/// The target's share of a transaction.
#[async_trait]
pub trait Sending: Send {
    /// As [`Transaction::write`].
    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault>;

    /// Delivers what `write` has held back. The units are recorded next.
    async fn finish(&mut self, _units: &[Unit]) -> Result<(), Fault> {
        Ok(())
    }
}

pub async fn begin<'a>(
    checkpoints: &'a Checkpoints,
    writer: &'a Writer,
    claim: Claim<'_>,
    sending: impl Sending + 'a,
) -> Result<Begun<'a>, Fault> {
    let finished = checkpoints.finished(writer, &claim).await?;
    Ok(Begun { transaction: Box::new(Checkpointed { checkpoints, writer, sending }), finished })
}

struct Checkpointed<'a, S> {
    checkpoints: &'a Checkpoints,
    writer: &'a Writer,
    sending: S,
}

#[async_trait]
impl<S: Sending> Transaction for Checkpointed<'_, S> {
    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        self.sending.write(parcel, tolerated).await
    }

    async fn commit(self: Box<Self>, units: &[Unit]) -> Result<(), Fault> {
        let Self { checkpoints, writer, mut sending } = *self;
        sending.finish(units).await?;
        fail::fail_point!("sending::before_checkpoint");
        checkpoints.record(writer, units).await
    }
}

/// A target such as a screen or a function, which cannot lose what it was sent.
pub struct NeverEmptied;

#[async_trait]
impl Target for NeverEmptied {
    async fn is_empty(&self) -> Result<bool, Fault> {
        Ok(false)
    }
}
