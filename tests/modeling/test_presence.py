import pytest
import torch

from baod_d2.modeling.presence import PresenceClassifier, rescored


def images_with(tags):
    """Noise, in which one patch of twenty shows each tagged class."""
    features = torch.randn(len(tags), 20, 8) + 3
    for number in range(tags.shape[1]):
        features[:, number, number] += 8 * tags[:, number]
    return features


def test_tags_alone_teach_it_and_unknown_ones_teach_nothing():
    torch.manual_seed(0)

    def batch_of(step):
        tags = (torch.rand(16, 2) < 0.4).float()
        features = images_with(tags)
        # Taken as absent, these would leave class 1 present in a fifth of the images that show it.
        tags[3:, 1] = torch.nan
        return list(features), tags

    classifier, tags = PresenceClassifier(8, 2), (torch.rand(200, 2) < 0.4).float()
    classifier.fit(batch_of, 600, torch.tensor([0.4, 0.4]))
    found = classifier(images_with(tags)[:, None]).exp() > 0.5
    assert ((found == tags).float().mean(dim=0) > 0.95).all()


def test_an_unfitted_classifier_changes_no_score():
    torch.manual_seed(0)
    logits, presence = torch.randn(5, 4), PresenceClassifier(8, 3)(torch.randn(1, 2, 2, 8))
    assert torch.allclose(rescored(logits, presence), logits.softmax(dim=1), atol=1e-6)


def test_a_box_goes_to_the_class_that_the_image_holds():
    heads, image = torch.tensor([[0.5, 0.3, 0.2]]), torch.tensor([[1e-6, 0.81]])
    assert rescored(heads.log(), image.log())[0].tolist() == pytest.approx([0, 0.72, 0.28], abs=1e-4)
