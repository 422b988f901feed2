select abs(-9223372036854775807 - 1) from input where mode = 'crash';
create view endless as
  with recursive n(i) as (select mode from input union all select i from n) select i from n;
select count(*) from endless where (select mode from input) = 'loop' having count(*) > 0;
create table kept as select zeroblob(8 << 20) from endless where (select mode from input) = 'hog';
select mode from input;
