from tests.worker.campaign import FAULTS, Campaign, plan
from tests.worker.ledger import Ledger, settle, short_documents, with_bad_messages
from threatweave import Enricher

SEED = 6


def test_no_kind_of_fault_loses_an_event_or_changes_a_cluster(stream):
    messages = with_bad_messages(short_documents(30 * len(FAULTS), SEED))
    expected = Ledger.expected(messages, Enricher())
    assert expected.clusters

    with Campaign(stream, SEED, batch_size=4, triton_seconds=8) as campaign:
        campaign.run(plan(len(FAULTS), SEED), messages)
        settle(stream, messages).assert_same(expected)
