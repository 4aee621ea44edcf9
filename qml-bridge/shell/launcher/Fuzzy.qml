pragma Singleton

import Quickshell

// Scores how well typed words match a name. It forgives case, accents, initials and typing errors.
Singleton {
    // Letters that Unicode does not decompose into a plain letter and an accent.
    readonly property var plainLetters: ({ "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i" })

    // The words of a text, in lower case and without accents.
    function words(text: string): var {
        const plain = text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/[ßæœøłđı]/g, letter => plainLetters[letter]);
        return plain.split(/[\s!"$-*,-\/:-@[-`{-~\u2010-\u2027]+/).filter(word => word !== "");
    }

    // Prepares a name for `score`, with other text by which it can be found. "LibreOffice" counts as two words.
    function target(name: string, other: string): var {
        const parts = words(name.replace(/([a-z])([A-Z])/g, "$1 $2"));
        const whole = parts.join("");
        return { whole: whole, words: parts.concat(whole), initials: parts.map(word => word[0]).join(""), other: words(other) };
    }

    // From 0, for no match, to 80, or 200 for the exact name. Each of the `typed` words must match.
    function score(typed: var, target: var): real {
        let sum = 0;
        for (const word of typed) {
            const points = scoreWord(word, target);
            if (points === 0)
                return 0;
            sum += points;
        }
        return sum === 0 ? 0 : typed.join("") === target.whole ? 200 : sum / typed.length;
    }

    function scoreWord(typed: string, target: var): int {
        const begins = word => word.startsWith(typed);
        // Nearly any word begins like three letters with an error, so those must resemble a whole word.
        const resembles = word => typed.length > 2 && (typed.length > 3 || word.length <= 4) && beginsLike(word, 0, typed, 0, typed.length < 8 ? 1 : 2);
        if (begins(target.whole))
            return 80;
        if (target.words.some(begins))
            return 70;
        if (target.initials.includes(typed))
            return 60;
        if (target.other.some(begins))
            return 45;
        if (target.whole.includes(typed))
            return 40;
        if (target.words.some(resembles))
            return 30;
        if (typed.length > 2 && (abbreviates(typed, target.whole) || target.other.some(word => word.includes(typed))))
            return 20;
        return typed.length > 4 && target.other.some(resembles) ? 10 : 0;
    }

    // Whether `word` from index `w` begins like `typed` from index `t`, but for so many swapped, wrong, missing or
    // extra letters.
    function beginsLike(word: string, w: int, typed: string, t: int, errors: int): bool {
        while (t < typed.length && word[w] === typed[t]) {
            w++;
            t++;
        }
        if (t === typed.length || errors === 0)
            return t === typed.length;
        return (word[w] === typed[t + 1] && word[w + 1] === typed[t] && beginsLike(word, w + 2, typed, t + 2, errors - 1))
            || beginsLike(word, w + 1, typed, t + 1, errors - 1)
            || beginsLike(word, w + 1, typed, t, errors - 1)
            || beginsLike(word, w, typed, t + 1, errors - 1);
    }

    // Whether `typed` is the first letter of `name` and some later ones, as "ffx" is of "firefox".
    function abbreviates(typed: string, name: string): bool {
        let next = 0;
        return typed[0] === name[0] && typed.split("").every(letter => (next = name.indexOf(letter, next) + 1) > 0);
    }
}
