//! What the deletion of an item does besides erasing its likes.

use fanfare_db::Result;
use fanfare_model::engagement::LikeCount;

use crate::owners::Ending;
use crate::{FOREVER, Item, Store};

impl Store {
    /// Takes a deleted item from its owner, and returns the count that ends its counters.
    pub async fn finish_deleting(&self, item: &Item) -> Result<Vec<LikeCount>> {
        // After a restore, the job can come before the journal has brought the cut-off back.
        self.cut_off_item(item, Some(FOREVER)).await?;
        // The list also keeps an older total from putting the item back into activity.
        self.refuse_likes_of(item).await?;
        let totals = self.totals([item.clone()].into()).await?;
        let ownership = totals.get(item).and_then(|total| total.ownership);
        let counts = self.pass_on(totals).await?;
        let ending = ownership.map(|ownership| Ending::of(item, ownership));
        self.disown(ending.as_slice()).await.map(|()| counts)
    }
}
