//! Stands in for another system, and only reports what it is asked to do.

use std::io;
use std::sync::Arc;

use blackops::OperationId;

const IN_STOCK: u32 = 10;

/// A step can run twice, so a real one would do each thing once for each reservation.
#[derive(Clone)]
pub struct Warehouse {
    report: Arc<dyn Fn(String) + Send + Sync>,
}

impl Warehouse {
    pub fn new(report: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { report: Arc::new(report) }
    }

    /// Says whether there was enough.
    pub async fn reserve(&self, id: OperationId, item: &str, quantity: u32) -> io::Result<bool> {
        if quantity > IN_STOCK {
            return Ok(false);
        }
        (self.report)(format!("reserved {quantity} of {item} as {id}"));
        Ok(true)
    }

    pub async fn ship(&self, id: OperationId) -> io::Result<()> {
        (self.report)(format!("shipped {id}"));
        Ok(())
    }

    /// Releasing what was never reserved does no harm.
    pub async fn release(&self, id: OperationId) -> io::Result<()> {
        (self.report)(format!("released {id}"));
        Ok(())
    }
}
