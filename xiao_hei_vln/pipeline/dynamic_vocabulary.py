"""Adds the nouns of queries to the vocabulary that the models use."""

from xiao_hei_vln.graph.noun_categories import PURPOSE_PREFIX
from xiao_hei_vln.graph.query import Answer
from xiao_hei_vln.vocabulary.classes import MAX_PROMPT_COUNT, ClassDefinition, Vocabulary

MAX_QUERY_PHRASES = 40  # each additional prompt dilutes the detector's other prompts


class DynamicVocabulary:
    """Extends `base_vocabulary` with up to `MAX_QUERY_PHRASES` phrases from recent queries."""

    def __init__(self, base_vocabulary: Vocabulary) -> None:
        self.base_vocabulary = base_vocabulary
        self.priority_labels: frozenset[str] = frozenset()  # labels in the latest query
        self._label_by_phrase: dict[str, str] = {}  # prompts added by queries, oldest first

    def add_query_nouns(self, answer: Answer) -> Vocabulary | None:
        """Set `priority_labels` from the nouns of `answer`, and return the vocabulary extended with
        those nouns, or None if it is unchanged.
        """
        query_labels = {}
        for noun in answer.resolved_nouns:
            if noun.query_noun.startswith(PURPOSE_PREFIX):
                continue
            words = noun.query_noun.split() if noun.is_out_of_vocabulary else [noun.resolved_noun]
            suffixes = (" ".join(words[start:]) for start in range(len(words)))
            # Match suffixes, so that "calligraphy painting" maps to the class "picture" and other
            # queries count it.
            object_class = next(filter(None, map(self.base_vocabulary.find_class, suffixes)), None)
            if object_class or noun.is_out_of_vocabulary:
                query_labels[" ".join(words)] = (
                    object_class.label if object_class else noun.query_noun
                )
        self.priority_labels = frozenset(query_labels.values())
        detector_labels = {
            object_class.label for object_class in self.base_vocabulary.detector_prompts.values()
        }
        new_phrases = {
            phrase: label
            for phrase, label in query_labels.items()
            if phrase not in self._label_by_phrase
            and not (self.base_vocabulary.find_class(phrase) and label in detector_labels)
        }
        capacity = min(
            MAX_QUERY_PHRASES, MAX_PROMPT_COUNT - len(self.base_vocabulary.class_by_prompt)
        )
        if not (new_phrases and capacity):
            return None
        self._label_by_phrase = dict(
            [*self._label_by_phrase.items(), *new_phrases.items()][-capacity:]
        )
        return self._build_vocabulary()

    def _build_vocabulary(self) -> Vocabulary:
        definitions = dict(self.base_vocabulary.definitions)
        for phrase, label in self._label_by_phrase.items():
            if label not in definitions:
                # It has no size prior to contradict it, so it needs the evidence of a rare class.
                definitions[label] = ClassDefinition(rare=True)
            elif not self.base_vocabulary.find_class(phrase):
                prompts = [*(definitions[label].prompts or [label]), phrase]
                definitions[label] = definitions[label].model_copy(update={"prompts": prompts})
        return Vocabulary(definitions, priority_labels=set(self._label_by_phrase.values()))
