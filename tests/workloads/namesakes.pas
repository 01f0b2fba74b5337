{ Methods of one name in two classes. }
{$mode objfpc}
program namesakes;

type
  TCoarse = class procedure Smooth; end;
  TFine = class procedure Smooth; end;

var
  total: double;

procedure TCoarse.Smooth;
var i: longint;
begin
  for i := 1 to 30000000 do total := total + 1 / i;
end;

procedure TFine.Smooth;
var i: longint;
begin
  for i := 1 to 10000000 do total := total + 1 / i;
end;

begin
  TCoarse.Create.Smooth;
  TFine.Create.Smooth;
  writeln(total);
end.
