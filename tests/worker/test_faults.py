import pytest

from tests.worker.campaign import Campaign, plan, republished_after_commit
from tests.worker.faults import FAULTS
from tests.worker.ledger import Ledger, settle, short_documents, with_bad_messages
from threatweave import Enricher

SEED = 6
DOCUMENTS_PER_FAULT = 36


@pytest.mark.kafka
def test_no_kind_of_fault_loses_an_event_changes_the_state_or_undoes_a_commit(tmp_path):
    messages = []
    with Campaign(tmp_path, SEED) as campaign:
        for number, fault in enumerate(plan(len(FAULTS), SEED)):
            print(fault)
            first = number * DOCUMENTS_PER_FAULT
            share = with_bad_messages(short_documents(DOCUMENTS_PER_FAULT, first, first=first))
            campaign.strike(fault, share)
            messages += share
        ledger = settle(campaign.stream, messages)
        assert republished_after_commit(campaign.stream, campaign.checkpoints) == []

    with Enricher() as enricher:
        ledger.assert_same(Ledger.expected(messages, enricher))
    assert ledger.clusters and ledger.indicators
