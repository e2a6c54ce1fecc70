import pytest

from threatweave.stages.relations.denials import is_denied


@pytest.mark.parametrize(
    ("sentence", "denied"),
    [
        ("There is no evidence that Tin Kite used Glimmer.", True),
        ("Tin Kite has never deployed Glimmer.", True),
        ("Ember isn't a variant of Glimmer.", True),
        ("Ember and Glimmer are unrelated.", True),
        ("没有证据表明锡鸢使用了Glimmer。", True),
        ("锡鸢组织与Glimmer无关。", True),
        ("Tin Kite did not use Ember, but deployed Glimmer.", False),
        ("Tin Kite uses Glimmer, which is not detected by scanners.", False),
        ("Tin Kite not only phishes, it may also use Glimmer.", False),
        ("Tin Kite not only uses Glimmer.", False),
        ("锡鸢并未使用Ember，而是部署了Glimmer。", False),
    ],
)
def test_a_denial_reaches_to_the_end_of_its_clause(sentence, denied):
    assert is_denied(sentence, sentence.index("Glimmer")) is denied
