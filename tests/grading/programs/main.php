<?php
$mode = trim(fgets(STDIN));
if ($mode == "crash") throw new Exception($mode);
while ($mode == "loop");
for ($kept = []; $mode == "hog";) $kept[] = str_repeat("x", 8 << 20);
echo $mode, "\n";
