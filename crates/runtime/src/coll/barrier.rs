//! Barrier: in to each node's leader, the dissemination algorithm of Hensgen, Finkel and Manber among the leaders,
//! and out again.

use super::memory::Data;
use super::transfers::Transfers;
use super::tree::{Shape, Tree, ahead, behind, distances};
use crate::{Channel, Result};

pub(super) async fn barrier(channel: Channel<'_>) -> Result<()> {
    let tree = Tree::new(channel, 0, Shape::Binomial);
    let mut transfers = Transfers::new(channel);
    tree.local_children().for_each(|child| transfers.recv(Data::EMPTY, child.rank));
    transfers.wait().await?;
    if let Some(parent) = tree.local_parent() {
        transfers.send(Data::EMPTY, parent);
        transfers.recv(Data::EMPTY, parent);
        transfers.wait().await?;
    } else {
        let nodes = channel.comm().nodes().count();
        for distance in distances(nodes) {
            transfers.send(Data::EMPTY, tree.rank(ahead(tree.node(), distance, nodes), 0));
            transfers.recv(Data::EMPTY, tree.rank(behind(tree.node(), distance, nodes), 0));
            transfers.wait().await?;
        }
    }
    tree.local_children().rev().for_each(|child| transfers.send(Data::EMPTY, child.rank));
    transfers.finish().await
}
