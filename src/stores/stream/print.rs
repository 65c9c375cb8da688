//! Prints rows. What is printed cannot be taken back, so delivery is at least once.

use async_trait::async_trait;
use datafusion::arrow::array::{Array, RecordBatch};
use encoding_rs::{Encoding, UTF_8};

use super::Screen;
use crate::cast::Printer;
use crate::objects::blocking;
use crate::stores::checkpoints::Checkpoints;
use crate::stores::screen;
use crate::stores::service::sending::{self, NeverEmptied, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink, Writer};

pub struct PrintSink {
    writer: Writer,
    delimiter: String,
    null_text: String,
    encoding: &'static Encoding,
    /// `None` if rows are only counted.
    screen: Option<Screen>,
    checkpoints: Checkpoints,
}

impl PrintSink {
    pub fn new(delivery: &Delivery, encoding: Option<&str>, screen: &Screen, journal: Journal) -> Self {
        let table = &delivery.target.table;
        let option = |name: &str, default| table.options.get(name).map_or(default, String::as_str);
        Self {
            writer: delivery.writer.clone(),
            delimiter: option("delimiter", "\t").to_owned(),
            null_text: option("null_text", "null").to_owned(),
            encoding: encoding.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8),
            screen: (option("print", "true") == "true").then(|| screen.clone()),
            checkpoints: Checkpoints::new(journal, NeverEmptied),
        }
    }

    fn lines(&self, batch: &RecordBatch) -> Vec<u8> {
        let columns: Vec<_> = batch.columns().iter().map(|array| (array, Printer::new(array))).collect();
        let mut text = Vec::new();
        for row in 0..batch.num_rows() {
            for (position, (array, printer)) in columns.iter().enumerate() {
                if position > 0 {
                    text.extend_from_slice(self.delimiter.as_bytes());
                }
                match array.is_null(row) {
                    true => text.extend_from_slice(self.null_text.as_bytes()),
                    false => printer.print(row, &mut text),
                }
            }
            text.push(b'\n');
        }
        if self.encoding == UTF_8 { text } else { self.encoding.encode(&String::from_utf8_lossy(&text)).0.into() }
    }
}

#[async_trait]
impl Sink for PrintSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        if self.encoding == UTF_8 {
            return Vec::new();
        }
        let reason = format!("the text has a character that {} lacks", self.encoding.name());
        let refusals = batch.schema_ref().fields().iter().zip(batch.columns()).flat_map(|(field, values)| {
            screen::refusals(field.name(), screen::texts(values, &reason, |text| self.encoding.encode(text).2))
        });
        refusals.collect()
    }

    fn pack(&self, batch: RecordBatch) -> Parcel {
        Parcel { payload: self.screen.as_ref().map(|_| self.lines(&batch).into()).unwrap_or_default(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        sending::begin(&self.checkpoints, &self.writer, claim, self).await
    }
}

#[async_trait]
impl Sending for &PrintSink {
    async fn write(&mut self, parcel: Parcel, _tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        if let Some(screen) = self.screen.clone() {
            blocking(move || screen(&parcel.payload)).await;
        }
        Ok(Vec::new())
    }
}
