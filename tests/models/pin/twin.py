"""PIN as the paper writes it, in NumPy: a word, a turn and a slot at a time, with the whole mixture.

It works on complex numbers too, which gives exact derivatives without autodiff.
"""

import numpy as np

from pin_jax.models.pin.vocabulary import EOS, UNK, UNK_NUMBER


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    weights = np.exp(x - x.real.max())
    return weights / weights.sum()


def cell(weights, name, index, x, h):
    def affine(part, vector):
        return weights[f"{name}_{part}_weight"][index] @ vector + weights[f"{name}_{part}_bias"][index]

    (i_r, i_z, i_n), (h_r, h_z, h_n) = (
        affine("input", x).reshape(3, -1),
        affine("recurrent", h).reshape(3, -1),
    )
    r, z = sigmoid(i_r + h_r), sigmoid(i_z + h_z)
    return (1 - z) * np.tanh(i_n + r * h_n) + z * h


class Twin:
    def __init__(self, model, params):
        self.settings, self.config = model.settings, model.settings.config
        self.tables, self.encoder, self.decoder = params["embeddings"], params["encoder"], params["decoder"]

    def embed(self, word, speaker=None):
        unknown = UNK_NUMBER if speaker is not None and word % 2 else UNK
        return self.tables[(speaker or 0) % len(self.tables)][word if word < self.settings.words else unknown]

    def layer(self, name, speaker, inputs, initial):
        outputs, final = [0] * len(inputs), []
        for way, places in enumerate([range(len(inputs)), reversed(range(len(inputs)))]):
            h = initial[way]
            for place in places:
                h = cell(self.encoder, name, (speaker, way), inputs[place], h)
                outputs[place] = outputs[place] + h
            final.append(h)
        return outputs, final

    def turns(self, utterances):
        """After each turn of a dialogue, gives every slot's first output and the gate's logits."""
        source = (1, 0) if self.config.interactive else (0, 1)
        h = np.zeros((2, 2, self.config.hidden_size))
        self.gate_state = np.zeros((len(self.settings.slot_parts), self.config.gate_size))
        heard = []
        for turn, pair in enumerate(utterances):
            lower = [
                self.layer("lower", s, [self.embed(w, s) for w in pair[s]], h[source[s]]) for s in (0, 1)
            ]
            upper = [self.layer("upper", s, lower[s][0], lower[source[s]][1]) for s in (0, 1)]
            h = [final for _, final in upper]
            heard += [(v, w, s, turn) for s in (0, 1) for v, w in zip(upper[s][0], pair[s], strict=True)]
            self.memory, self.words, self.speaker, spoken = map(np.array, zip(*heard, strict=True))
            self.age = turn - spoken
            outputs = [self.first_output(slot) for slot in range(len(self.settings.slot_parts))]
            yield outputs, self.gate(outputs)

    def scores(self, query, attention, slot, last_word=-1):
        scores = self.memory @ query
        if self.config.recency_bias:
            terms = np.stack([self.age == 0, self.age == 1, -np.log1p(self.age)], 1)
            scores = scores + 4 * (self.decoder["recency"][attention, slot][self.speaker] * terms).sum(1)
        if self.config.copy_onward:
            scores = scores + 4 * self.decoder["onward"] * np.append(False, self.words[:-1] == last_word)
        return scores

    def attend(self, scores):
        weights = [softmax(scores[self.speaker == s]) for s in (0, 1)]
        return weights, [weights[s] @ self.memory[self.speaker == s] for s in (0, 1)]

    def slot_input(self, slot):
        return self.decoder["slot_parts"][list(self.settings.slot_parts[slot])].sum(0)

    def first_output(self, slot):
        _, contexts = self.attend(self.scores(self.decoder["slot_vectors"][slot], 0, slot))
        return cell(self.decoder, "generator", (0, 0), self.slot_input(slot), sum(contexts))

    def gate(self, outputs):
        contexts = [self.attend(self.scores(output, 1, slot))[1] for slot, output in enumerate(outputs)]
        if not self.config.gate_size:
            return np.einsum("kph,sph->sk", self.decoder["gate_weight"], contexts) + self.decoder["gate_bias"]
        gate = self.decoder["deep_gate"]
        read = [[*its, output] for its, output in zip(contexts, outputs, strict=True)]
        own = np.einsum("pgh,sph->sg", gate["read_weight"][:, 0], read) + gate["slot_bias"]
        own = own * (own.real > 0)
        features = own + np.tanh(gate["slot_mixing"] @ own @ gate["mixed_weight"][0, 0].T)
        pairs = zip(features, self.gate_state, strict=True)
        self.gate_state = np.array([cell(gate, "turns", (0, 0), x, h) for x, h in pairs])
        return (self.gate_state + features) @ gate["output_weight"].T + gate["output_bias"]

    def mixture(self, slot, output, x, last_word):
        scores = self.scores(output, 1, slot, last_word)
        weights, contexts = self.attend(scores)
        alpha = sigmoid(
            (self.decoder["alpha_weight"] * [output, *contexts, x]).sum() + self.decoder["alpha_bias"]
        )
        beta = softmax(np.array(contexts) @ self.decoder["beta_weight"])
        mixture = np.zeros(self.settings.words + 1000, output.dtype)
        generated = self.settings.generated_words
        mixture[:generated] = alpha * softmax(self.tables[0][:generated] @ output)
        if self.config.distributed_copy:
            for s in (0, 1):
                np.add.at(mixture, self.words[self.speaker == s], (1 - alpha) * beta[s] * weights[s])
        else:
            np.add.at(mixture, self.words, (1 - alpha) * softmax(scores))
        return mixture

    def steps(self, slot, output, fed=None):
        """The mixture at each step, feeding back `fed` or else the likeliest word."""
        x, word = self.slot_input(slot), -1
        for step in range(len(fed) if fed else self.settings.longest_value):
            mixture = self.mixture(slot, output, x, word)
            yield mixture
            word = fed[step] if fed else mixture.real.argmax()
            x = self.embed(word)
            output = cell(self.decoder, "generator", (0, 0), x, output)

    def greedy(self, slot, output):
        words = []
        for mixture in self.steps(slot, output):
            if mixture.argmax() == EOS:
                break
            words.append(mixture.argmax())
        return words

    def loss(self, dialogues, teacher_forced=True):
        """For dialogues as `bench.sample.as_turns` gives them."""
        gates, changes, words = [], [], []
        for examples in dialogues:
            before = [None] * len(self.settings.slot_parts)
            turns = self.turns([(example.system, example.user) for example in examples])
            for example, (outputs, logits) in zip(examples, turns, strict=True):
                for slot, (gate, target) in enumerate(zip(example.gates, example.targets, strict=True)):
                    gates.append(-np.log(softmax(logits[slot, :3])[gate]))
                    label = None if gate == 2 else (gate, target)
                    changes.append(-np.log(sigmoid(logits[slot, -1] * (1 if label != before[slot] else -1))))
                    before[slot] = label
                    steps = self.steps(slot, outputs[slot], target if teacher_forced else None)
                    words += [
                        -np.log(mixture[word] + 1e-20) for word, mixture in zip(target, steps, strict=False)
                    ]
        config = self.config
        return (
            np.mean(gates)
            + config.value_loss_weight * np.mean(words)
            + config.change_loss_weight * np.mean(changes)
        )
