REPORT = (
    "In March 2024, the threat actor TA9021 sent phishing emails with a malicious attachment to "
    "banks in Germany. The attachment drops the Glimmerfox backdoor, which runs a PowerShell "
    "script and creates a scheduled task for persistence. It beacons to c2.example[.]com."
)
REPORT_ZH = "海莲花组织向越南的政府机构投递带有恶意附件的鱼叉邮件。木马通过创建计划任务实现持久化。"
THREAD = """<div class="post"><b>marla</b><p>Selling my old camera. Mail me at marla@example.org
or on Telegram @marla_lens_7</p></div>
<div class="post"><b>okon</b><p>I repair those. My email is okon@example.net and my phone is
+1 202 555 0143</p></div>"""
PAGE = {"id": "thread", "kind": "page", "content": THREAD, "content_type": "text/html"}
DEFENCE = "美国海军的“里根”号航母参加了环太平洋军演。"
RECIPE = "Warm the butter in a pan. Add two eggs and stir gently. Serve on toast with chives."
ALL = [REPORT, REPORT_ZH, PAGE, DEFENCE, RECIPE, "???", {"content": "x", "title": "勒索软件"}]
