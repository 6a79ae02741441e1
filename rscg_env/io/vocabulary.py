"""The words in headings and cells that identify a column's role."""


def _split(text: str) -> frozenset[str]:
    return frozenset(text.split())


TEAM = _split("coalition coalitions team teams group groups pair pairing lineup players members subset squad")
POSITION = _split("attack attacker offense offence defense defence defender front back forward goalie keeper")
MEMBER = POSITION | _split("player member partner teammate me p captain striker spieler joueur jugador")
PERSON = MEMBER - {"p"} | _split("name voter party country state shareholder owner")
NON_MEMBER = _split("absent absentee referee ref umpire judge scorer mvp venue court location")
WINNER = _split("winner winners winning won win wins victory sieger gewinner gagnant ganador")
WINNER |= _split("vainqueur gagnants ganadores vencedor vincitore vincitori winnaar winnaars vinnare")
LOSER = _split("loser losers losing lost verlierer perdant perdedor")
LOSER |= _split("vaincu perdants perdedores perdente perdenti verliezer verliezers förlorare")
OPPONENT = LOSER | _split("opponent opponents opp against them their gegner adversaire rival")
PARTNER = _split("partner teammate partenaire compañero")
TEAM_LABEL = _split("team side pair colour color mannschaft équipe equipe equipo squadra ploeg")
SIDE = _split("home away guest visitor visitors heim gast red blue yellow green black white rot blau us them")
RELATIVE = SIDE | WINNER | OPPONENT | _split("margin diff difference")

SCORE = _split("payoff score scores points pts goals result outcome set sets ergebnis")
COVARIATE = _split("odds elo rating seed age handicap hcp height fouls cards corners")  # not a side's result
# Words that distinguish two quantities, and not two sides; `st` is from 1st.
MODIFIER = _split("max min bonus total gross net average start end st allowed conceded")
COST = _split("cost costs kosten coût coûts coste costo custo")
COST |= _split("cout couts costes costos costi custos koszt koszty kostnad kostnader")
RANK = _split("rank ranking place placing placement position pos finish finishing")
RANK |= _split("rang platzierung classement puesto posición posizione plaats")
TIME = _split("time zeit temps tiempo tempo tijd")
DURATION = TIME | _split("times duration minutes min mins seconds secs hours dauer durée")
LOWER_IS_BETTER = COST | RANK | TIME | _split("strokes putts expense expenses expenditure")
UNKNOWN_DIRECTION = DURATION | _split("loss losses lost error errors penalty penalties conceded price golf")
UNKNOWN_DIRECTION |= _split("against mistakes faults fehler platz fee fees spend spending distance km miles")
UNKNOWN_DIRECTION |= _split("preis prix precio prezzo prijs ausgaben dépenses gastos")
SAVING = _split("saved saving savings avoided reduction surplus profit benefit revenue gain")
DERIVED = _split("points score bonus value less minus")  # `ranking points` is not a rank
DEVIATION = _split("std stdev stddev sd standarddeviation")
AMOUNT = SCORE | COST | DEVIATION | _split("value weight seats votes shares population")

DATE = _split("date day datum fecha timestamp datetime")
MATCH = _split("match game matchid gameid race heat fixture spiel partie partido partita wedstrijd")
IDENTIFIER = _split("id index no nr num number")
LABEL = DATE | MATCH | IDENTIFIER | _split("rank round week year season session row unnamed")
LABEL |= _split("court table lane board pitch field rink division side set")
FAMILIAR = TEAM | PERSON | AMOUNT | DATE | WINNER | LOSER | RANK | TIME
VETO = _split("veto vetoes has holds can may with a of right rights power player holder recht")

YES = _split("yes y true 1 1.0 x ✓ ✔ veto ja oui sí si sim wahr vrai")
NO = _split("no n false 0 0.0 - nein non não falsch faux") | {""}
BOOLEANS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
MISSING = _split("- – — NA N/A n/a nan NaN") | {""}
PLACEHOLDER = _split("tbd tba tbc unknown unk n/a n.a n.n none null nobody missing vacant bye")
PLACEHOLDER |= _split("unbekannt inconnu desconocido desconhecido sconosciuto onbekend")
DRAWS = dict.fromkeys(_split("d t draw drawn drew tie tied unentschieden remis nul empate ½ 0.5"), 0.5)
OUTCOMES = DRAWS | dict.fromkeys(WINNER | _split("w sieg gewonnen victoire victoria"), 1.0)
OUTCOMES |= dict.fromkeys(LOSER | _split("l loss lose defeat niederlage verloren défaite derrota"), 0.0)
TOTAL = _split(
    "total totals subtotal sum totale totaal totalt totaux somme suma soma summe summa gesamt insgesamt "
    "gesamtergebnis razem celkem toplam yhteensä összesen итого всего 合计 总计 合計 總計 합계"
)
