"""Made-up JavaScript in which no line comes twice, so that no cache can spare the work."""

import random
from string import ascii_letters

STATEMENTS = (
    "function {a}({b},{c}){{return {b}&&{c}[{n}]?{a}({c}):void 0}}",
    'var {a}={b}.length,{c}="{a}-{n}";',
    "for(;{a}<{n};{a}++){{{b}.push({c}[{a}]|{n})}}",
    'if(!{a})throw new Error("Cannot read the {b} of an empty {c}");',
    "{a}.prototype.{b}=function(){{this.{c}={{x:{n},y:null}}}};",
)


def script(characters, separator=""):
    chance, statements = random.Random(0), []
    while characters > 0:
        a, b, c = (chance.choice(ascii_letters) + str(chance.randrange(99)) for _ in range(3))
        statements.append(chance.choice(STATEMENTS).format(a=a, b=b, c=c, n=chance.randrange(999)))
        characters -= len(statements[-1])
    return separator.join(statements)
